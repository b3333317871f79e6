package charset

var corrections = map[string][]correction{}
