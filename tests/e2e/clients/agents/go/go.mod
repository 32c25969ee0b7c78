module agent

go 1.26.0

require (
	github.com/go-sql-driver/mysql v1.11.0
	github.com/lib/pq v1.12.3
	github.com/mattn/go-sqlite3 v1.14.55
	outferry.invalid/outferry v0.1.0
)

require filippo.io/edwards25519 v1.2.0 // indirect

replace outferry.invalid/outferry => ../../../../../clients/go
