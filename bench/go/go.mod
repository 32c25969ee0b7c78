module bench

go 1.25.0

require (
	github.com/jackc/pgx/v5 v5.13.0
	github.com/lib/pq v1.12.3
	outferry.invalid/outferry v0.1.0
	outferry.invalid/outferry/outferrypgx v0.1.0
)

require (
	github.com/jackc/pgpassfile v1.0.0 // indirect
	github.com/jackc/pgservicefile v0.0.0-20240606120523-5a60cdf6a761 // indirect
	golang.org/x/text v0.41.0 // indirect
)

replace (
	outferry.invalid/outferry => ../../clients/go
	outferry.invalid/outferry/outferrypgx => ../../clients/go/outferrypgx
)
