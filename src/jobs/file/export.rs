//! Writing all jobs as a file that applies as it is.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::Value;

use super::variables::{Exporting, names_in};
use crate::{
    domain::JobId,
    jobs::{Actor, Definition, JobView, keys, view, view::JobKind},
    store::Db,
    text, time,
    watches::Pen,
};

pub async fn export(db: &mut Db) -> Result<String> {
    let jobs = view::list(db, Actor::Operator).await?;
    let mut templates: HashMap<JobId, Vec<(u64, String)>> = HashMap::new();
    for link in db.links(None).await? {
        if let Some(id) = link.job {
            templates.entry(id).or_default().extend(link.notes.templates);
        }
    }
    let mut entries = String::new();
    for view in &jobs {
        let id = view.job.id;
        let mut pen = Exporting::new(id, templates.get(&id).map_or(&[], Vec::as_slice));
        entries += &entry(view, &jobs, &mut pen);
    }
    let mut variables: String =
        names_in(&entries).iter().map(|name| format!("#   {name}\n")).collect();
    if !variables.is_empty() {
        variables
            .insert_str(0, "# Secrets are left out. On another installation, set these first:\n");
    }
    Ok(format!("# Lapwing's jobs. Apply them with: lapwing jobs apply FILE\n{variables}{entries}"))
}

fn entry(view: &JobView, all: &[JobView], pen: &mut Exporting<'_>) -> String {
    let id = view.job.id;
    if let JobKind::Unreadable(why) = &view.kind {
        return format!(
            "\n# Job {id} is left out, since it cannot be read: {}\n",
            text::one_line(why, 200)
        );
    }
    let Definition { kind, is_paused, maker, made_in, is_public, .. } = Definition::of(view);
    let mut keys = vec![("id", i64::from(id).into())];
    keys.extend(keys::written(view, pen));
    keys.retain(|(key, _)| *key != "depends_on");
    let parent = view.watch().and_then(|watch| watch.options.depends_on);
    keys.extend(
        parent.and_then(|id| parents_name(id, all)).map(|it| ("depends_on", pen.plain(&it).into())),
    );
    keys.extend(is_paused.map(|_| ("state", "paused".into())));
    keys.extend(maker.map(|maker| ("maker", maker.to_string().into())));
    keys.extend(made_in.map(|home| ("made_in", home.to_string().into())));
    keys.extend(is_public.then(|| ("reach", "public".into())));
    let lines = keys.iter().map(|(key, value)| format!("{key} = {}\n", toml(value)));
    let pause = view.job.resume_at.map(|end| time::show(end, view.job.zone));
    let pause = pause.map(|end| format!("# It is paused until {end}, which a file cannot say.\n"));
    format!("\n[[{kind}]]\n{}", pause.into_iter().chain(lines).collect::<String>())
}

/// Its id, if the name alone would not find it. `None` if it is gone.
fn parents_name(id: JobId, all: &[JobView]) -> Option<String> {
    let name = &all.iter().find(|view| view.job.id == id)?.job.name;
    let namesakes = all.iter().filter(|view| view.job.name.to_lowercase() == name.to_lowercase());
    let is_a_name = name.trim_start_matches('#').parse::<JobId>().is_err();
    Some(if is_a_name && namesakes.count() == 1 { name.clone() } else { id.to_string() })
}

fn toml(value: &Value) -> toml_edit::Value {
    match value {
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) if let Some(whole) = number.as_i64() => whole.into(),
        Value::Array(items) => items.iter().map(toml).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key, toml(value))).collect(),
        other => keys::as_text(other).into(),
    }
}
