<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>outferry</groupId>
    <artifactId>outferry-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>outferry-jpa</artifactId>
  <dependencies>
    <dependency>
      <groupId>outferry</groupId>
      <artifactId>outferry</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.hibernate.orm</groupId>
      <artifactId>hibernate-core</artifactId>
      <version>7.4.15.Final</version>
      <scope>provided</scope>
    </dependency>
  </dependencies>
</project>
