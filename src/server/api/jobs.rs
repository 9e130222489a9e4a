//! Listing, adding and changing jobs.

use anyhow::{Context, Result};
use axum::{
    Json,
    extract::{Path, RawQuery, Request, State},
    http::{HeaderMap, StatusCode, header},
    response::IntoResponse,
};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{ApiError, take_body};
use crate::{
    app::App,
    domain::{JobId, JobState, JobVerb},
    errors::{AtKey, bail, ensure},
    jobs,
    jobs::{Actor, JobError, JobJson, JobView, Keys, Kind, Subject, keys},
    server::Shared,
    store::Db,
    text,
};

pub type ApiResult<T> = Result<T, ApiError>;

const USUAL_LIMIT: usize = 100;
const MOST: usize = 1000;

#[derive(Deserialize, JsonSchema)]
pub struct Page {
    /// From 1 to 1000; default 100
    limit: Option<String>,
    /// Only jobs with a greater id. The Link header has the address of the next page
    after: Option<String>,
    /// watch or schedule
    kind: Option<String>,
    /// active or paused
    state: Option<String>,
    /// Only watches with this tag
    tag: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Pause {
    /// When it ends by itself, such as "2h" or "tomorrow 9:00"
    until: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Nothing {}

/// `T` has only optional texts, and its schema says which.
fn fields<T: DeserializeOwned + JsonSchema>(mut given: Keys) -> Result<T> {
    let schema = schemars::schema_for!(T).to_value();
    let known: Vec<&str> =
        schema["properties"].as_object().into_iter().flatten().map(|it| &**it.0).collect();
    given.retain(|_, value| !value.is_null());
    for (key, value) in &mut given {
        ensure!(
            known.contains(&&**key),
            at key,
            "`{}` has no effect here; {}",
            text::one_line(key, 60),
            if known.is_empty() { "leave it out".to_owned() } else { format!("there is only {}", known.join(", ")) }
        );
        *value = keys::as_text(value).into();
    }
    Ok(serde_json::from_value(given.into())?)
}

pub fn parameters<T: DeserializeOwned + JsonSchema>(query: Option<&str>) -> Result<T> {
    let mut given = Keys::new();
    for (key, value) in url::form_urlencoded::parse(query.unwrap_or_default().as_bytes()) {
        let is_new = given.insert(key.to_string(), value.into()).is_none();
        ensure!(is_new, at & *key, "`{}` is given twice; give one", text::one_line(&key, 60));
    }
    fields(given)
}

/// Refuses a request that has a query or a body, for a route that takes neither.
async fn check_bare(request: Request) -> ApiResult<()> {
    parameters::<Nothing>(request.uri().query())?;
    Ok(fields::<Nothing>(body_of(request).await?).map(drop)?)
}

/// Whatever its content type, since `curl -d` calls JSON a form. No body is no keys.
async fn body_of(request: Request) -> ApiResult<Keys> {
    let (body, _place) = take_body(request).await?;
    let body = text::decode(&body);
    if body.trim().is_empty() {
        return Ok(Keys::new());
    }
    let example = r#"send a JSON object, such as {"kind": "watch", "url": "https://example.org"}"#;
    match serde_json::from_str(&body).context(example)? {
        Value::Object(keys) => Ok(keys),
        _ => bail!("{example}"),
    }
}

pub async fn stored(db: &mut Db, id: &str) -> ApiResult<JobView> {
    // A name would also find a job, and could be another's by the next request.
    let number: JobId = id.parse().map_err(|_| JobError::NotFound(text::one_line(id, 60)))?;
    Ok(jobs::view(db, Actor::Operator, &number.to_string()).await?)
}

pub async fn list(State(app): Shared, RawQuery(query): RawQuery) -> ApiResult<impl IntoResponse> {
    let Page { limit, after, kind, state, tag } = parameters(query.as_deref())?;
    let limit = limit.map_or(Some(USUAL_LIMIT), |it| it.parse().ok());
    let limit = limit.filter(|limit| (1..=MOST).contains(limit));
    let limit = limit.context("`limit` is a number from 1 to 1000").at_key("limit")?;
    let after = after.map(|id| id.parse::<JobId>().context("`after` is a job's id"));
    let after = after.transpose().at_key("after")?;
    ensure!(tag.as_ref().is_none_or(|tag| !tag.contains(',')), at "tag", "`tag` takes one tag");
    let kind = kind.as_deref().map(kind_called).transpose()?;
    let state = state.as_deref().map(state_called).transpose()?;
    let mut views = jobs::list(&mut app.store.read_at_length().await?, Actor::Operator).await?;
    views.retain(|view| {
        kind.is_none_or(|kind| Kind::of(&view.job) == kind)
            && state.is_none_or(|state| view.job.state == state)
            && tag.as_ref().is_none_or(|tag| view.has_tag(tag))
    });
    let mut headers = HeaderMap::new();
    headers.insert("x-total-count", views.len().into());
    views.retain(|view| Some(view.job.id) > after);
    if views.len() > limit {
        views.truncate(limit);
        let link = next_page(query.as_deref(), views[limit - 1].job.id);
        headers.insert(header::LINK, link.parse().context("the next page has no address")?);
    }
    let page: Vec<JobJson> = views.iter().map(|view| JobJson::of(view, &app.config())).collect();
    Ok((headers, Json(page)))
}

/// Relative, so that it also holds behind a proxy.
fn next_page(query: Option<&str>, last: JobId) -> String {
    let pairs = url::form_urlencoded::parse(query.unwrap_or_default().as_bytes());
    let mut next = url::form_urlencoded::Serializer::new(String::new());
    next.extend_pairs(pairs.filter(|(key, _)| key != "after"));
    format!("<jobs?{}>; rel=\"next\"", next.append_pair("after", &last.to_string()).finish())
}

fn kind_called(name: &str) -> Result<Kind> {
    name.parse().ok().context("`kind` is watch or schedule").at_key("kind")
}

fn state_called(name: &str) -> Result<JobState> {
    let state = name.to_lowercase().parse().ok().filter(|state| *state != JobState::Done);
    state.context("`state` is active or paused").at_key("state")
}

pub async fn show(
    State(app): Shared,
    Path(id): Path<String>,
    request: Request,
) -> ApiResult<Json<JobJson>> {
    check_bare(request).await?;
    let view = stored(&mut app.store.read().await?, &id).await?;
    Ok(Json(JobJson::of(&view, &app.config())))
}

pub async fn add(State(app): Shared, request: Request) -> ApiResult<impl IntoResponse> {
    parameters::<Nothing>(request.uri().query())?;
    let mut keys = body_of(request).await?;
    let kind = kind_called(&keys.remove("kind").map(|it| keys::as_text(&it)).unwrap_or_default())?;
    if let Some(key) = JobJson::READ_ONLY.into_iter().find(|key| keys.contains_key(*key)) {
        bail!(at key, "`{key}` only reports on a job that exists; leave it out");
    }
    let view = save(&app, Subject::New(kind), keys).await?;
    let location = [(header::LOCATION, format!("jobs/{}", view.job.id))];
    Ok((StatusCode::CREATED, location, Json(JobJson::of(&view, &app.config()))))
}

pub async fn change(
    State(app): Shared,
    Path(id): Path<String>,
    request: Request,
) -> ApiResult<Json<JobJson>> {
    parameters::<Nothing>(request.uri().query())?;
    let mut keys = body_of(request).await?;
    let old = stored(&mut app.store.read().await?, &id).await?;
    let shown = serde_json::to_value(JobJson::of(&old, &app.config())).context("cannot show it")?;
    for key in ["id", "kind", "maker", "made_in", "address"] {
        let is_as_it_is = keys.remove(key).is_none_or(|given| given == shown[key]);
        ensure!(is_as_it_is, at key, "`{key}` cannot be changed; leave it out");
    }
    let is_set = |key| keys.get(key).is_some_and(|given| !given.is_null() && *given != shown[key]);
    ensure!(
        !is_set("paused_until"),
        at "paused_until",
        "`paused_until` only reports; POST to the job's /pause with `until`"
    );
    ensure!(
        !is_set("next_run") || keys.contains_key("standing"),
        at "next_run",
        "`next_run` only reports; change the job's timing, or POST to its /run"
    );
    // These move by themselves, so a job that is sent back whole may have older ones.
    keys.retain(|key, value| {
        !JobJson::READ_ONLY.contains(&&**key) && (key != "state" || *value != shown[key])
    });
    let view = save(&app, Subject::Stored(&old), keys).await?;
    Ok(Json(JobJson::of(&view, &app.config())))
}

async fn save(app: &App, subject: Subject<'_>, mut keys: Keys) -> ApiResult<JobView> {
    let state = keys.remove("state").map(|it| state_called(&keys::as_text(&it))).transpose()?;
    let change = jobs::Request { subject, keys }.prepare(app).await?;
    let mut tx = app.store.write().await?;
    let mut outcome = change.apply(&mut tx).await?;
    if let Some((state, view)) =
        state.zip(outcome.view()).filter(|(it, view)| *it != view.job.state)
    {
        let verb = if state == JobState::Paused { JobVerb::Pause } else { JobVerb::Resume };
        let id = view.job.id.to_string();
        let change = jobs::prepare_verb(&mut tx, Actor::Operator, verb, &id).await?;
        outcome = change.apply(&mut tx).await.at_key("state")?;
    }
    tx.commit().await?;
    Ok(outcome.view().cloned().context("the job is gone")?)
}

pub async fn remove(
    State(app): Shared,
    Path(id): Path<String>,
    request: Request,
) -> ApiResult<StatusCode> {
    check_bare(request).await?;
    act(&app, &id, JobVerb::Remove, None).await.map(|_| StatusCode::NO_CONTENT)
}

pub async fn pause(
    State(app): Shared,
    Path(id): Path<String>,
    request: Request,
) -> ApiResult<Json<JobJson>> {
    let Pause { until: in_the_query } = parameters(request.uri().query())?;
    let Pause { until } = fields(body_of(request).await?)?;
    act(&app, &id, JobVerb::Pause, until.or(in_the_query).as_deref()).await
}

pub async fn resume(
    State(app): Shared,
    Path(id): Path<String>,
    request: Request,
) -> ApiResult<Json<JobJson>> {
    check_bare(request).await?;
    act(&app, &id, JobVerb::Resume, None).await
}

pub async fn run(
    State(app): Shared,
    Path(id): Path<String>,
    request: Request,
) -> ApiResult<Json<JobJson>> {
    check_bare(request).await?;
    act(&app, &id, JobVerb::Run, None).await
}

async fn act(app: &App, id: &str, verb: JobVerb, end: Option<&str>) -> ApiResult<Json<JobJson>> {
    let mut tx = app.store.write().await?;
    let id = stored(&mut tx, id).await?.job.id.to_string();
    let change = match end {
        Some(end) => {
            jobs::prepare_timed(&mut tx, Actor::Operator, verb, &id, end).await.at_key("until")?
        }
        None => jobs::prepare_verb(&mut tx, Actor::Operator, verb, &id).await?,
    };
    let outcome = change.apply(&mut tx).await?;
    tx.commit().await?;
    Ok(Json(JobJson::of(outcome.view().context("the job is gone")?, &app.config())))
}
