outferry_folder(USES databases/postgres/polling sources/debezium)
