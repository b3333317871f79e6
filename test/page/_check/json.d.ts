// TypeScript's own library lacks this.
interface JSON {
  rawJSON(text: string): { readonly rawJSON: string };
}
