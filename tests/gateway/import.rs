//! Coming over from other programs.

mod changedetection;
mod kuma;
mod kuma_checks;
mod nanobot;

use std::path::Path;

use crate::support::*;

const TO: &str = "telegram:1001";

/// Whether it succeeded, and its report.
async fn try_import(w: &World, program: &str, path: &Path) -> (bool, String) {
    w.cli(&["import", program, path.to_str().unwrap(), "--to", TO]).await
}

async fn import(w: &World, program: &str, path: &Path) -> String {
    let (is_done, report) = try_import(w, program, path).await;
    assert!(is_done, "{report}");
    report
}

async fn jobs(w: &World) -> Vec<Value> {
    serde_json::from_str(&w.cli(&["jobs", "list", "--json"]).await.1).unwrap()
}

/// Asserts that the job of that name has these keys. A null stands for one that it lacks.
#[track_caller]
fn has_job(jobs: &[Value], name: &str, keys: Value) {
    let job = jobs.iter().find(|job| job["name"] == name);
    let job = job.unwrap_or_else(|| panic!("{name} is missing from {jobs:?}"));
    for (key, value) in keys.as_object().unwrap() {
        assert_eq!(job[key], *value, "{key} of {job}");
    }
}

/// `base` with the fields of `more`.
fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// Waits until whatever a check of the page as it now is has to say has been said.
async fn checked(w: &World, path: &str) {
    w.site.visited(path, 3).await;
    w.settle().await;
}
