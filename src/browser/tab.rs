//! One page, in a profile that lives in memory and that nothing else shares.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;
use url::Url;

use super::{
    cdp::{Cdp, Event},
    cookies::Cookie,
    process::Chromium,
    proxy::Proxy,
};
use crate::config::{Config, USER_AGENT};

const WIDTH: u32 = 1280;
const HEIGHT: u32 = 1000;

pub struct Tab {
    profile: Profile,
    session: String,
    /// The id of its top frame.
    pub frame: String,
}

/// Dropping it closes its pages and forgets all that they stored.
struct Profile {
    cdp: Arc<Cdp>,
    id: String,
}

impl Drop for Profile {
    fn drop(&mut self) {
        self.cdp.tell(None, "Target.disposeBrowserContext", json!({ "browserContextId": self.id }));
    }
}

/// The answer to a command that makes something.
#[derive(Deserialize)]
struct Made {
    #[serde(alias = "browserContextId", alias = "targetId", alias = "sessionId")]
    id: String,
}

impl Tab {
    pub async fn open(
        chromium: &Chromium,
        config: &Config,
        proxy: &Proxy,
        cookies: &[Cookie],
    ) -> Result<(Self, UnboundedReceiver<Event>)> {
        let cdp = &chromium.cdp;
        let through = json!({ "proxyServer": format!("http://{}", proxy.address), "proxyBypassList": "<-loopback>" });
        let Made { id } = cdp.ask("Target.createBrowserContext", through).await?;
        let profile = Profile { cdp: cdp.clone(), id: id.clone() };
        let no_downloads = json!({ "browserContextId": id, "behavior": "deny" });
        cdp.ask::<IgnoredAny>("Browser.setDownloadBehavior", no_downloads).await?;
        // One at a time, so that a cookie which the browser no longer accepts spoils no other.
        for cookie in cookies {
            cdp.tell(
                None,
                "Storage.setCookies",
                json!({ "browserContextId": id, "cookies": [cookie] }),
            );
        }
        let blank = json!({ "browserContextId": id, "url": "about:blank" });
        let Made { id: frame } = cdp.ask("Target.createTarget", blank).await?;
        let Made { id: session } =
            cdp.ask("Target.attachToTarget", json!({ "targetId": frame, "flatten": true })).await?;
        let events = cdp.listen(&session);
        let tab = Self { profile, session, frame };
        tab.set_up(chromium, config).await?;
        Ok((tab, events))
    }

    async fn set_up(&self, chromium: &Chromium, config: &Config) -> Result<()> {
        let size =
            json!({ "width": WIDTH, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": false });
        let unbuffered =
            json!({ "maxTotalBufferSize": 1, "maxResourceBufferSize": 1, "maxPostDataSize": 1 });
        for (method, params) in [
            ("Emulation.setDeviceMetricsOverride", size),
            ("Emulation.setUserAgentOverride", identity(chromium, config)),
            ("Page.enable", json!({})),
            ("Page.addScriptToEvaluateOnNewDocument", json!({ "source": include_str!("page.js") })),
            ("Network.enable", unbuffered),
            // A service worker would answer requests out of sight.
            ("Network.setBypassServiceWorker", json!({ "bypass": true })),
            ("Fetch.enable", json!({ "handleAuthRequests": true })),
        ] {
            self.profile.cdp.or_end(self.ask::<IgnoredAny>(method, params)).await?;
        }
        Ok(())
    }

    pub fn tell(&self, method: &str, params: Value) {
        self.profile.cdp.tell(Some(&self.session), method, params);
    }

    pub async fn ask<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T> {
        self.profile.cdp.ask_page(&self.session, method, params).await
    }

    /// Returns the browser's name for the error, if the page cannot be opened.
    pub async fn go_to(&self, url: &Url) -> Result<Option<String>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Navigated {
            error_text: Option<String>,
        }
        let Navigated { error_text } = self.ask("Page.navigate", json!({ "url": url })).await?;
        Ok(error_text.filter(|it| !it.is_empty()))
    }

    /// Calls a function of `page.js`. `None` if there is no page to ask just now, as between two.
    pub async fn call<T: DeserializeOwned>(
        &self,
        function: &str,
        arguments: Value,
    ) -> Result<Option<T>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Evaluated<T> {
            result: Outcome<T>,
            exception_details: Option<IgnoredAny>,
        }
        #[derive(Deserialize)]
        struct Outcome<T> {
            value: Option<T>,
            description: Option<String>,
        }
        let expression = format!("window.__lapwing?.{function}(...{arguments})");
        let script = json!({ "expression": expression, "returnByValue": true, "userGesture": function != "state" });
        match self.ask::<Evaluated<T>>("Runtime.evaluate", script).await {
            Ok(Evaluated { result, exception_details: None }) => Ok(result.value),
            Ok(Evaluated { result, .. }) => {
                bail!(
                    "{}",
                    result
                        .description
                        .unwrap_or_default()
                        .lines()
                        .next()
                        .unwrap_or("a script failed")
                )
            }
            Err(error) if is_between_pages(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn click_at(&self, x: f64, y: f64) -> Result<()> {
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({ "type": kind, "x": x, "y": y, "button": "left", "clickCount": 1 });
            self.ask::<IgnoredAny>("Input.dispatchMouseEvent", event).await?;
        }
        Ok(())
    }

    pub async fn press_enter(&self) -> Result<()> {
        for (kind, text) in [("keyDown", "\r"), ("keyUp", "")] {
            let event = json!({ "type": kind, "text": text, "key": "Enter", "code": "Enter", "windowsVirtualKeyCode": 13 });
            self.ask::<IgnoredAny>("Input.dispatchKeyEvent", event).await?;
        }
        Ok(())
    }

    pub async fn screenshot(&self) -> Result<Vec<u8>> {
        #[derive(Deserialize)]
        struct Captured {
            data: String,
        }
        let Captured { data } =
            self.ask("Page.captureScreenshot", json!({ "format": "jpeg", "quality": 80 })).await?;
        BASE64_STANDARD.decode(data).context("the screenshot is damaged")
    }

    pub async fn cookies(&self) -> Result<Vec<Cookie>> {
        #[derive(Deserialize)]
        struct Jar {
            cookies: Vec<Cookie>,
        }
        let of_this_profile = json!({ "browserContextId": self.profile.id });
        Ok(self.profile.cdp.ask::<Jar>("Storage.getCookies", of_this_profile).await?.cookies)
    }
}

fn is_between_pages(error: &anyhow::Error) -> bool {
    let error = error.to_string();
    ["context", "navigated", "active page"].iter().any(|sign| error.contains(sign))
}

/// It says which browser it is, and then that it is Lapwing.
fn identity(chromium: &Chromium, config: &Config) -> Value {
    let contact = config.web.contact.as_ref().and_then(|it| it.user_agent.to_str().ok());
    let own = contact.map_or_else(|| format!("{USER_AGENT})"), str::to_owned);
    let browser = chromium.version.user_agent.replace("HeadlessChrome", "Chrome");
    // The browser adds the weights itself.
    let languages = config.web.language.0.to_str().unwrap_or_default().split(',');
    let languages =
        languages.filter_map(|it| it.split(';').next()).map(str::trim).filter(|it| *it != "*");
    json!({
        "userAgent": format!("{browser}{}", own.trim_start_matches("Mozilla/5.0")),
        "acceptLanguage": languages.collect::<Vec<_>>().join(","),
    })
}
