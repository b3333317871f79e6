// What each route of the admin API takes and answers. A route is a path after /v1/, with its parameters filled in.

import type { paths } from "openapi";

type Filled<Path> = Path extends `${infer Head}{${string}}${infer Tail}` ? `${Head}${string}${Filled<Tail>}` : Path;
type RouteOf<Path> = Path extends `/v1/${infer Rest}` ? Filled<Rest> : never;

type Operation<R> = {
  [Path in keyof paths]: R extends RouteOf<Path> ? paths[Path]["get" | "post" | "put" | "delete"] : never;
}[keyof paths];

type Json<T> = { content: { "application/json": T } };
type BodyOf<Op> = Op extends { requestBody?: Json<infer T> } ? (unknown extends T ? never : T) : never;
type AnswerOf<Op> = Op extends { responses: { 200: Json<infer T> } } ? T : never;

export type Route = RouteOf<keyof paths>;
export type Body<R extends Route> = BodyOf<Operation<R>>;
export type Answer<R extends Route> = AnswerOf<Operation<R>>;
