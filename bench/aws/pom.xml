<?xml version="1.0" encoding="UTF-8"?>
<!-- Names AWS's SDK, whose batching client the SQS sink is compared with. Nothing is compiled. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>outferry</groupId>
  <artifactId>bench-aws</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>software.amazon.awssdk</groupId>
      <artifactId>sqs</artifactId>
      <version>2.59.7</version>
    </dependency>
  </dependencies>
</project>
