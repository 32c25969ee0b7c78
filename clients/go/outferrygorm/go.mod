module outferry.invalid/outferry/outferrygorm

go 1.22

require (
	gorm.io/gorm v1.31.2
	outferry.invalid/outferry v0.1.0
)

require (
	github.com/jinzhu/inflection v1.0.0 // indirect
	github.com/jinzhu/now v1.1.5 // indirect
	golang.org/x/text v0.20.0 // indirect
)

replace outferry.invalid/outferry => ../
