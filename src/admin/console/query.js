// An answer of the API that is kept up to date. Each costs the database a query, so it is asked for again only when
// the pipeline's counts have changed, or it has grown old, and never so often that the queries take much of the time.

const MIN_AGE_MS = 1500;
const MAX_AGE_MS = 10_000;
const REST_PER_WORK = 5;

let onChange;
let actionsTaken = 0;

export function setUpQueries(render) {
  onChange = render;
}

// Makes every query run again at once.
export function invalidateQueries() {
  actionsTaken++;
}

export class Query {
  #load;
  #state = {};

  constructor(load) {
    this.#load = load;
  }

  forget() {
    this.#state = {};
  }

  // Gives {data, error, readAt}. After a failure, `data` is still the last answer to the same request.
  use(request, counts) {
    const key = JSON.stringify(request);
    if (key !== this.#state.key) this.#state = { key };
    const state = this.#state;
    const age = performance.now() - state.endedAt;
    const wait = Math.max(state.error || counts !== state.counts ? MIN_AGE_MS : MAX_AGE_MS, state.took * REST_PER_WORK);
    if (!state.isUnderWay && (state.actionsTaken !== actionsTaken || age >= wait)) {
      Object.assign(state, { counts, actionsTaken, isUnderWay: true });
      this.#run(state, request);
    }
    return state;
  }

  async #run(state, request) {
    const started = performance.now();
    try {
      Object.assign(state, { data: await this.#load(request), error: null, readAt: new Date() });
    } catch (error) {
      state.error = error.message;
    }
    Object.assign(state, { isUnderWay: false, endedAt: performance.now(), took: performance.now() - started });
    onChange();
  }
}

export const countsOf = ({ status }) =>
  [status?.dead, status?.retrying, status?.held, status?.queued_requests, status?.unfinished_replays].join();
