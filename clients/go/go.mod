module outferry.invalid/outferry

go 1.22
