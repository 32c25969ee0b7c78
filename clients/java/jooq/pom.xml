<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>outferry</groupId>
    <artifactId>outferry-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>outferry-jooq</artifactId>
  <dependencies>
    <dependency>
      <groupId>outferry</groupId>
      <artifactId>outferry</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.jooq</groupId>
      <artifactId>jooq</artifactId>
      <version>3.19.40</version>
      <scope>provided</scope>
    </dependency>
  </dependencies>
</project>
