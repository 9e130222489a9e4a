//! Someone who uses the dashboard over plain HTTP, by its own links and forms.

use dom_query::{Document, Selection};
use reqwest::RequestBuilder;

use super::{TOKEN, client, serving};
use crate::support::*;

pub struct Operator {
    pub url: String,
    pub cookie: String,
}

pub struct Shown {
    pub status: u16,
    /// After any redirect, with its anchor.
    pub at: String,
    pub html: String,
}

pub async fn signed_in() -> (World, Operator) {
    let (w, url) = serving().await;
    (w, Operator::sign_in(&url).await)
}

impl Operator {
    pub async fn sign_in(url: &str) -> Self {
        let answer = client().post(format!("{url}/login")).form(&[("token", TOKEN)]).send();
        let answer = answer.await.unwrap();
        let cookie = answer.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
        Self { url: url.to_owned(), cookie: cookie.to_owned() }
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        client().get(format!("{}{path}", self.url)).header("cookie", &self.cookie)
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        client().post(format!("{}{path}", self.url)).header("cookie", &self.cookie)
    }

    pub async fn open(&self, path: &str) -> Shown {
        self.send(path, self.get(path)).await
    }

    pub async fn send(&self, path: &str, request: RequestBuilder) -> Shown {
        let mut at = path.to_owned();
        let mut response = request.send().await.unwrap();
        if let Some(location) = response.headers().get("location") {
            at = location.to_str().unwrap().to_owned();
            response = self.get(&at).send().await.unwrap();
        }
        Shown { status: response.status().as_u16(), at, html: response.text().await.unwrap() }
    }

    pub async fn follow(&self, page: &Shown, label: &str) -> Shown {
        let link = page.link(label).unwrap_or_else(|| panic!("no link {label}: {}", page.text()));
        self.open(&link).await
    }

    /// The texts of all that `selector` finds on this page and on the next ones.
    pub async fn on_all_pages(&self, path: &str, selector: &str) -> Vec<String> {
        let mut page = self.open(path).await;
        let mut all = page.all(selector);
        while let Some(next) = page.link("Next") {
            page = self.open(&next).await;
            all.extend(page.all(selector));
        }
        all
    }

    /// Presses the first button with this label or spoken name, with `typed` in its form's fields.
    pub async fn press(&self, page: &Shown, label: &str, typed: &[(&str, &str)]) -> Shown {
        let (action, fields) = page.form(label, typed);
        self.send(&action, self.post(&action).header("origin", &self.url).form(&fields)).await
    }

    pub async fn add(&self, typed: &[(&str, &str)]) -> Shown {
        let added = self.press(&self.open("/jobs/new").await, "Save", typed).await;
        has(&added.report(), &["Added job"]);
        added
    }

    pub async fn open_when(&self, path: &str, text: &str) -> Shown {
        let what = format!("{text:?} on {path}");
        until(&what, async || Some(self.open(path).await).filter(|it| it.text().contains(text)))
            .await
    }
}

fn words(element: &Selection) -> String {
    element.text().split_whitespace().collect::<Vec<_>>().join(" ")
}

fn attribute(element: &Selection, name: &str) -> String {
    element.attr(name).unwrap_or_default().to_string()
}

impl Shown {
    pub fn all(&self, selector: &str) -> Vec<String> {
        Document::from(&*self.html).select(selector).iter().map(|it| words(&it)).collect()
    }

    pub fn text(&self) -> String {
        self.all("body").concat()
    }

    /// What the last button did.
    pub fn report(&self) -> String {
        self.all("dialog p").concat()
    }

    pub fn link(&self, label: &str) -> Option<String> {
        let page = Document::from(&*self.html);
        let link = page.select("a").iter().find(|it| words(it).starts_with(label));
        link.map(|it| attribute(&it, "href"))
    }

    /// What a browser would send, and where to.
    pub fn form(&self, label: &str, typed: &[(&str, &str)]) -> (String, Vec<(String, String)>) {
        let page = Document::from(&*self.html);
        let is_it = |it: &Selection| words(it) == label || attribute(it, "aria-label") == label;
        let button = page.select("button").iter().find(is_it);
        let button = button.unwrap_or_else(|| panic!("no button {label}: {}", self.text()));
        let form = button.ancestors(None).filter("form");
        let value = |it: &Selection| match it {
            _ if it.is("textarea") => it.text().replace('\n', "\r\n"),
            _ if it.is("select") => it.select("option[selected]").text().to_string(),
            _ => attribute(it, "value"),
        };
        let controls = form.select("input, select, textarea");
        let named = controls.iter().chain([button]).filter(|it| it.has_attr("name"));
        let mut fields: Vec<_> = named.map(|it| (attribute(&it, "name"), value(&it))).collect();
        for (name, text) in typed {
            let field = fields.iter_mut().find(|field| field.0 == *name);
            field.unwrap_or_else(|| panic!("no field {name}")).1 = (*text).to_owned();
        }
        (attribute(&form, "action"), fields)
    }
}

/// Adds copies of job 1, called `Copy 001` and so on, which are not due for a long time.
pub async fn copy_the_first_job(w: &World, count: usize) {
    w.sql(&format!(
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
         INSERT INTO jobs (chat_id, to_chat_id, person, name, action, schedule, zone, state,
           next_at, memory, created_at, standing)
         SELECT chat_id, to_chat_id, person, 'Copy ' || SUBSTR(CAST(1000 + i AS TEXT), 2), action,
           schedule, zone, state, next_at + 3600000, memory, created_at, standing
         FROM jobs, n WHERE id = 1"
    ))
    .await;
}
