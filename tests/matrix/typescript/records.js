// `records.js READER ADDRESS TOPIC COUNT` prints the messages that a broker's own library delivers.
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

import { Message } from "outferry";

const [reader, address, topic] = process.argv.slice(2);
const [host, port] = address.split(":");
let left = Number(process.argv[5]);

function print(message) {
  console.log(JSON.stringify({ ...message, payload: message.payload?.toString("base64") ?? null }));
  if (--left === 0) process.exit();
}

const readers = {
  async kafka() {
    const { Kafka, logLevel } = (await import("kafkajs")).default;
    const consumer = new Kafka({ brokers: [address], logLevel: logLevel.NOTHING }).consumer({ groupId: topic });
    await consumer.subscribe({ topic, fromBeginning: true });
    await consumer.run({ eachMessage: async (record) => print(Message.fromKafka(record)) });
  },
  async rabbitmq() {
    const channel = await (await (await import("amqplib")).connect(address)).createChannel();
    await channel.consume(topic, (delivery) => print(Message.fromRabbitMq(delivery)));
  },
  async nats() {
    const { jetstream, jetstreamManager } = await import("@nats-io/jetstream");
    const connection = await (await import("@nats-io/transport-node")).connect({ servers: address });
    const { streams, consumers } = await jetstreamManager(connection);
    const stream = await streams.find(topic);
    await consumers.add(stream, { durable_name: "reader", filter_subject: topic, ack_policy: "explicit" });
    const consumer = await jetstream(connection).consumers.get(stream, "reader");
    for await (const message of await consumer.fetch({ max_messages: left })) print(Message.fromNats(message));
  },
  async "redis-ioredis"() {
    const { Redis } = await import("ioredis");
    const entries = await new Redis(port, host).xrangeBuffer(topic, "-", "+");
    for (const entry of entries) print(Message.fromRedis(entry, topic));
  },
  async redis() {
    const { createClient, RESP_TYPES } = await import("redis");
    const client = await createClient({ url: `redis://${address}` }).connect();
    const entries = await client.withTypeMapping({ [RESP_TYPES.BLOB_STRING]: Buffer }).xRange(topic, "-", "+");
    for (const entry of entries) print(Message.fromRedis(entry, topic));
  },
  webhook() {
    createServer(async (request, response) => {
      print(Message.fromWebhook(request, await buffer(request)));
      response.end();
    }).listen(port, host);
  },
};

await readers[reader]();
