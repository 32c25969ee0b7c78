const browserGlobals = [
  "AbortSignal", "FormData", "ResizeObserver", "URLSearchParams", "addEventListener", "clearTimeout", "crypto",
  "document", "fetch", "history", "location", "performance", "sessionStorage", "setTimeout",
];
const parsesHtml = ["innerHTML", "outerHTML", "insertAdjacentHTML", "srcdoc"];
const mistakes = [
  "eqeqeq", "no-const-assign", "no-dupe-keys", "no-eval", "no-fallthrough", "no-import-assign", "no-shadow",
  "no-undef", "no-unreachable", "no-unsafe-optional-chaining", "no-unused-private-class-members", "no-unused-vars",
  "prefer-const", "use-isnan", "valid-typeof",
];

module.exports = [
  {
    languageOptions: { globals: Object.fromEntries(browserGlobals.map((name) => [name, "readonly"])) },
    rules: {
      ...Object.fromEntries(mistakes.map((rule) => [rule, "error"])),
      "max-len": ["error", 120],
      "no-restricted-properties": ["error", ...parsesHtml.map((property) => ({ property }))],
    },
  },
];
