# The layers, from the bottom up. docs/architecture.md says what each is for.
add_subdirectory(core)
add_subdirectory(support)
add_subdirectory(network)

# Interfaces and plain structs, and the logic that needs nothing else.
add_subdirectory(sinks/common)
add_subdirectory(sinks)
add_subdirectory(tracing)
add_subdirectory(history)
add_subdirectory(sources)
add_subdirectory(store)
add_subdirectory(databases/dsn)
add_subdirectory(databases)
add_subdirectory(routing)
add_subdirectory(retention)
add_subdirectory(replay)

# The program, which sees only those interfaces.
add_subdirectory(config)
add_subdirectory(operations)
add_subdirectory(runtime)
add_subdirectory(admin)

# What the SQL databases share.
add_subdirectory(sql)
add_subdirectory(store/sql)
add_subdirectory(sources/sql)
add_subdirectory(sources/managed)
add_subdirectory(sources/table)
add_subdirectory(sources/debezium)
add_subdirectory(databases/sql)

outferry_adapter(databases sqlite ON)
outferry_adapter(databases postgres ${OUTFERRY_ALL_ADAPTERS})
outferry_adapter(databases mysql ${OUTFERRY_ALL_ADAPTERS})
outferry_adapter(sinks jsonl ON)
outferry_adapter(sinks kafka ${OUTFERRY_ALL_ADAPTERS})
outferry_adapter(sinks redis ${OUTFERRY_ALL_ADAPTERS})
outferry_adapter(sinks rabbitmq ${OUTFERRY_ALL_ADAPTERS})
outferry_adapter(sinks nats ${OUTFERRY_ALL_ADAPTERS})
outferry_adapter(sinks webhook ${OUTFERRY_ALL_ADAPTERS})

add_subdirectory(cli)
