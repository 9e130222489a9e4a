//! What the model has been used for.

use axum::{Extension, extract::State};
use maud::html;

use super::{
    charts, layout,
    visit::{Page, Visiting},
};
use crate::{budget, server::Shared};

const DAYS: i64 = 30;

pub async fn show(State(app): Shared, Extension(visit): Visiting) -> Page {
    let config = app.config();
    let db = &mut app.store.read_at_length().await?;
    let first = budget::today(&config) - DAYS + 1;
    let rows = db.usage_since(first).await?;
    let of = |day| rows.iter().filter(|row| row.day == day).map(|row| row.usage.weight()).sum();
    let tokens: Vec<i64> = (first..first + DAYS).map(of).collect();
    let content = html! {
        .heading { h1 { "Tokens by day" } }
        .card.stack {
            (charts::by_day("Tokens by day", first, &tokens))
            p.lines { (budget::report(&config, db, None).await?) }
        }
    };
    layout::page(&visit, "Usage", content)
}
