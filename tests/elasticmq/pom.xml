<?xml version="1.0" encoding="UTF-8"?>
<!-- Names ElasticMQ, a stand-in for SQS that the tests start. Nothing is compiled. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>outferry</groupId>
  <artifactId>test-elasticmq</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.elasticmq</groupId>
      <artifactId>elasticmq-server_2.13</artifactId>
      <version>1.6.14</version>
    </dependency>
  </dependencies>
</project>
