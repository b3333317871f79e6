#!/bin/sh
# Writes the types that the page's scripts are checked against. `npm run check` runs it.
set -eu
mkdir -p generated

openapi-typescript ../../../api/openapi.yaml --root-types --root-types-no-schema-prefix --output generated/openapi.d.ts

# The type of each element that has an id.
{
	echo 'export interface Elements {'
	grep -oE '<[a-z0-9]+ ([^>]* )?id="[^"]+"' ../../../internal/admin/page/index.html |
		sed -E 's/^<([a-z0-9]+) .*id=("[^"]+")$/  \2: HTMLElementTagNameMap["\1"];/'
	echo '}'
} >generated/elements.d.ts
