//! The API's description, made from the types that its routes read and write.

use axum::{Json, extract::State};
use schemars::{JsonSchema, Schema, schema_for};
use serde_json::{Value, json};

use super::{
    ApiError,
    history::{Asked, History},
    jobs::{Page, Pause},
    messages::Message,
};
use crate::{
    jobs::{Facts, Keys, Kind, WITHHELD},
    server::Shared,
};

pub async fn description(State(app): Shared) -> Json<Value> {
    let config = app.config();
    let server =
        config.http.public_url.as_ref().map_or("/", |url| url.0.as_str().trim_end_matches('/'));
    let id =
        json!([{ "name": "id", "in": "path", "required": true, "schema": { "type": "integer" } }]);
    let job = || ("200", "The job", Some(named("Job")));
    let on_a_job = |method: &str, operation: Value| json!({ "parameters": id, method: operation });
    let new_job = json!({ "oneOf": [named("NewWatch"), named("NewSchedule")] });
    let changes = json!({ "anyOf": [named("WatchKeys"), named("ScheduleKeys")] });
    let jobs = json!({ "type": "array", "items": named("Job") });
    let pause = with_body(operation("pauseJob", "Pause a job", job()), named("Pause"), false);
    let history = ("200", "Its history", Some(named("History")));
    let history = operation("getHistory", "A job's runs, uptime, incidents and values", history);
    let list = ("200", "A page of jobs, by their ids", Some(jobs));
    let list = operation("listJobs", "List the active and paused jobs", list);
    let add = ("201", "The new job", Some(named("Job")));
    let add = operation("addJob", "Add a job. A watch is checked first", add);
    let change = operation("changeJob", "Change the keys that are given; null clears one", job());
    Json(json!({
        "openapi": "3.1.0",
        "info": { "title": "Lapwing", "version": env!("CARGO_PKG_VERSION") },
        "servers": [{ "url": server }],
        "security": [{ "token": [] }],
        "paths": {
            "/api/jobs": { "get": with_query::<Page>(list), "post": with_body(add, new_job, true) },
            "/api/jobs/{id}": {
                "parameters": id,
                "get": operation("getJob", "Get a job", job()),
                "patch": with_body(change, changes, true),
                "delete": operation("removeJob", "Remove a job", ("204", "It is gone", None)),
            },
            "/api/jobs/{id}/pause": on_a_job("post", pause),
            "/api/jobs/{id}/resume": on_a_job("post", operation("resumeJob", "Resume a job", job())),
            "/api/jobs/{id}/run": on_a_job("post", operation("runJob", "Run a job now", job())),
            "/api/jobs/{id}/history": on_a_job("get", with_query::<Asked>(history)),
            "/api/notify": { "post": of_a_message("notify", "Send a text to a chat") },
            "/api/wake": { "post": of_a_message("wake", "Give a text to the model in a chat") },
        },
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            "schemas": schemas(),
        },
    }))
}

fn schemas() -> Keys {
    let mut all = Keys::new();
    let mut put = |name: &str, schema: Value| all.insert(name.to_owned(), schema);
    for (kind, name) in [(Kind::Watch, "Watch"), (Kind::Schedule, "Schedule")] {
        let mut keys = plain(kind.schema());
        for key in WITHHELD {
            if let Some(about) = keys["properties"].get_mut(key) {
                about["readOnly"] = true.into();
            }
        }
        keys["properties"]["state"] = json!({ "enum": ["active", "paused", "done"] });
        put(&format!("{name}Keys"), keys);
        let its_kind = json!({
            "type": "object",
            "properties": { "kind": { "const": kind.to_string() } },
            "required": ["kind"],
        });
        put(&format!("New{name}"), json!({ "allOf": [named(&format!("{name}Keys")), its_kind] }));
        put(name, json!({ "allOf": [named(&format!("New{name}")), named("Facts")] }));
    }
    put("Job", json!({ "oneOf": [named("Watch"), named("Schedule")] }));
    put("Facts", plain(schema_for!(Facts)));
    put("History", plain(schema_for!(History)));
    put("Pause", plain(schema_for!(Pause)));
    put("Message", plain(schema_for!(Message)));
    put("Error", plain(schema_for!(ApiError)));
    all
}

fn plain(mut schema: Schema) -> Value {
    schema.remove("$schema");
    schema.remove("title");
    schema.to_value()
}

fn named(schema: &str) -> Value {
    json!({ "$ref": format!("#/components/schemas/{schema}") })
}

fn as_json(schema: Value) -> Value {
    json!({ "application/json": { "schema": schema } })
}

/// `success` is its status, what that means, and the schema of its body.
fn operation(id: &str, summary: &str, success: (&str, &str, Option<Value>)) -> Value {
    let (status, meaning, schema) = success;
    let mut responses = json!({ status: { "description": meaning } });
    if let Some(schema) = schema {
        responses[status]["content"] = as_json(schema);
    }
    for (status, meaning) in [
        ("401", "The token is missing or wrong"),
        ("403", "It would set something that runs a command or the model, or move a secret"),
        ("404", "There is no such job"),
        ("422", "It cannot work as it stands"),
    ] {
        responses[status] = json!({ "description": meaning, "content": as_json(named("Error")) });
    }
    json!({ "operationId": id, "summary": summary, "responses": responses })
}

fn of_a_message(id: &str, summary: &str) -> Value {
    let responses = json!({
        "202": { "description": "It is stored" },
        "400": { "description": "It is refused, with the cause in plain text" },
        "401": { "description": "The token is missing or wrong" },
    });
    let once =
        json!([{ "name": "Idempotency-Key", "in": "header", "schema": { "type": "string" } }]);
    let operation = json!({ "operationId": id, "summary": summary, "parameters": once, "responses": responses });
    with_body(operation, named("Message"), true)
}

fn with_body(mut operation: Value, schema: Value, is_required: bool) -> Value {
    operation["requestBody"] = json!({ "required": is_required, "content": as_json(schema) });
    operation
}

fn with_query<T: JsonSchema>(mut operation: Value) -> Value {
    let schema = plain(schema_for!(T));
    let parameter = |(name, about): (&String, &Value)| {
        let schema = json!({ "type": "string" });
        json!({ "name": name, "in": "query", "description": about["description"], "schema": schema })
    };
    operation["parameters"] =
        schema["properties"].as_object().into_iter().flatten().map(parameter).collect();
    operation
}
