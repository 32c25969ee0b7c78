<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>outferry</groupId>
    <artifactId>outferry-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>outferry</artifactId>
  <dependencies>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter-api</artifactId>
      <version>6.1.3</version>
      <scope>provided</scope>
    </dependency>
  </dependencies>
</project>
