//! Adding and editing a job, and trying one out first.

use anyhow::{Context, Result};
use axum::{
    Extension, Form,
    extract::{Path, State},
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use maud::html;

use super::{
    fields::{self, Fields, Texts},
    job, layout,
    visit::{Page, Report, Visit, Visiting},
};
use crate::{
    app::App,
    config::redact,
    domain::JobId,
    errors::ensure,
    jobs::{JobError, JobView, Keys, Kind, Request, Subject, keys, prose},
    server::{Refusal, Shared},
    text,
    watches::{Blanking, SECRET},
};

/// What came of the form's last button, short of saving it.
enum Feedback {
    None,
    Tried(String),
    /// With the key that it is about, if the form has that.
    Failed(Option<String>, String),
}

fn new_job(visit: &Visit) -> Result<Subject<'static>> {
    let kind = visit.here.get("kind").map_or(Ok(Kind::Watch), |kind| kind.parse());
    Ok(Subject::New(kind.ok().context("`kind` is watch or schedule")?))
}

async fn stored(app: &App, id: &str) -> Result<JobView, Refusal> {
    Ok(job::find(&mut app.store.read().await?, id).await?.view)
}

fn kind_of(subject: Subject<'_>) -> Kind {
    match subject {
        Subject::New(kind) => kind,
        Subject::Stored(view) => Kind::of(&view.job),
    }
}

/// As the job has them, with its secrets left out.
fn texts_of(subject: Subject<'_>) -> Texts {
    let Subject::Stored(view) = subject else { return Texts::new() };
    let written = keys::written(view, &mut Blanking).into_iter();
    written.map(|(key, value)| (key.to_owned(), keys::as_text(&value))).collect()
}

pub async fn blank(State(app): Shared, Extension(visit): Visiting) -> Page {
    show(&app, &visit, new_job(&visit)?, Texts::new(), Feedback::None).await
}

pub async fn filled(
    State(app): Shared,
    Extension(visit): Visiting,
    Path(id): Path<String>,
) -> Page {
    let view = stored(&app, &id).await?;
    show(&app, &visit, Subject::Stored(&view), Texts::new(), Feedback::None).await
}

pub async fn add(
    State(app): Shared,
    Extension(visit): Visiting,
    Form(typed): Form<Texts>,
) -> Result<Response, Refusal> {
    submit(&app, &visit, new_job(&visit)?, typed).await
}

pub async fn edit(
    State(app): Shared,
    Extension(visit): Visiting,
    Path(id): Path<String>,
    Form(typed): Form<Texts>,
) -> Result<Response, Refusal> {
    submit(&app, &visit, Subject::Stored(&stored(&app, &id).await?), typed).await
}

async fn submit(
    app: &App,
    visit: &Visit,
    subject: Subject<'_>,
    mut typed: Texts,
) -> Result<Response, Refusal> {
    visit.check(&typed.remove("proof").unwrap_or_default())?;
    let is_a_test = typed.remove("test").is_some();
    typed.values_mut().for_each(|text| *text = text.replace("\r\n", "\n"));
    if let Some(opened) = typed.remove("opened") {
        refresh_untouched(&mut typed, &opened, &texts_of(subject));
    }
    let error = if is_a_test {
        match try_out(app, subject, &typed).await {
            Ok(found) => {
                let page = show(app, visit, subject, typed, Feedback::Tried(found)).await;
                return Ok(page.into_response());
            }
            Err(error) => error,
        }
    } else {
        match save(app, visit, subject, &typed).await {
            Ok(id) => return Ok(Redirect::to(&format!("/jobs/{id}")).into_response()),
            Err(error) => error,
        }
    };
    let key = error.key().filter(|key| fields::is_settable(kind_of(subject), key));
    let key = key.map(str::to_owned);
    let Refusal(status, why) = error.into();
    let status =
        if status == StatusCode::BAD_REQUEST { StatusCode::UNPROCESSABLE_ENTITY } else { status };
    let why = key.as_ref().map_or(why.clone(), |key| for_its_field(key, &why));
    let page = show(app, visit, subject, typed, Feedback::Failed(key, why)).await?;
    Ok((status, page).into_response())
}

/// Stands for a field as it was shown.
fn mark_of(key: &str, text: &str) -> String {
    format!("{:x}", text::digest(format!("{key}={}", redact(text).trim())))
}

/// The job may have been changed elsewhere since the form was `opened`. A field that was left alone
/// must not undo that.
fn refresh_untouched(typed: &mut Texts, opened: &str, stored: &Texts) {
    for (key, text) in typed {
        if opened.split(' ').any(|mark| mark == mark_of(key, text)) {
            *text = stored.get(key).map(|text| redact(text)).unwrap_or_default();
        }
    }
}

/// The service's examples are written for a chat, as `key=value`.
fn for_its_field(key: &str, why: &str) -> String {
    let none = format!(", or {key}=none");
    let parts = why.strip_suffix(&none).and_then(|it| it.rsplit_once(&format!(" {key}=")));
    match parts {
        Some((start, example)) => {
            format!("{start} `{}`, or empty the field", example.trim_matches(['"', '\'']))
        }
        None => why.to_owned(),
    }
}

/// A page blanks the config's secrets too, and no blank may be stored in place of a secret.
fn request<'a>(subject: Subject<'a>, typed: &Texts) -> Result<Request<'a>> {
    let before = texts_of(subject);
    let mut keys = Keys::new();
    for (key, text) in typed {
        let kept = before.get(key).filter(|old| redact(old).trim() == text.trim());
        ensure!(
            kept.is_some() || !text.contains(SECRET) || key == "headers",
            at key,
            "{SECRET} only stands for a secret; to change `{key}`, write its secrets out again"
        );
        keys.insert(key.clone(), kept.unwrap_or(text).as_str().into());
    }
    Ok(Request { subject, keys })
}

async fn try_out(app: &App, subject: Subject<'_>, typed: &Texts) -> Result<String, JobError> {
    Ok(prose::trial(&request(subject, typed)?.try_out(app).await?))
}

async fn save(
    app: &App,
    visit: &Visit,
    subject: Subject<'_>,
    typed: &Texts,
) -> Result<JobId, JobError> {
    let change = request(subject, typed)?.prepare(app).await?;
    let mut tx = app.store.write().await?;
    let outcome = change.apply(&mut tx).await?;
    visit.tell(&mut tx, Report::Done(prose::outcome(&outcome, prose::Reader::Person))).await?;
    tx.commit().await?;
    Ok(outcome.view().context("the job is gone")?.job.id)
}

async fn show(
    app: &App,
    visit: &Visit,
    subject: Subject<'_>,
    typed: Texts,
    feedback: Feedback,
) -> Page {
    let (title, back) = match subject {
        Subject::New(Kind::Watch) => ("Add a watch".to_owned(), "/".to_owned()),
        Subject::New(Kind::Schedule) => ("Add a reminder".to_owned(), "/".to_owned()),
        Subject::Stored(JobView { job, .. }) => {
            (format!("Edit {}", job.name), format!("/jobs/{}", job.id))
        }
    };
    let kind = kind_of(subject);
    let mut texts = texts_of(subject);
    let names = kind.keys().iter().map(|key| &key.name);
    let opened: Vec<String> =
        names.map(|key| mark_of(key, texts.get(key).map_or("", |it| it))).collect();
    texts.extend(typed.into_iter().filter(|(key, _)| fields::is_settable(kind, key)));
    let error = match &feedback {
        Feedback::Failed(Some(key), why) => Some((key.as_str(), why.as_str())),
        _ => None,
    };
    let chats = app.store.read().await?.chats().await?;
    let content = html! {
        .heading { h1 { (title) } }
        form.card.stack.editor method="post" action=(visit.here) autocomplete="off" {
            (layout::proof(visit))
            input type="hidden" name="opened" value=(opened.join(" "));
            (Fields { kind, texts: &texts, error, chats: &chats }.show())
            @match &feedback {
                Feedback::Tried(found) => .feedback role="status" tabindex="-1" autofocus {
                    h2 { "Tested, and not saved" }
                    p.lines { (found) }
                },
                Feedback::Failed(None, why) => .feedback.wrong role="alert" tabindex="-1" autofocus {
                    h2.bad { "That did not work" }
                    p.lines { (layout::sentence(why)) }
                },
                Feedback::Failed(Some(_), _) | Feedback::None => {},
            }
            .bar {
                button.primary { "Save" }
                button name="test" value="yes" { "Test" }
                a.button.quiet href=(back) { "Cancel" }
            }
        }
    };
    layout::page(visit, &title, content)
}
