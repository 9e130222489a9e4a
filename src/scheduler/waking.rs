//! After the machine has slept, its network needs a moment, and work that is due waits for it.

use std::time::Duration;

use url::Url;

use crate::{
    app::App,
    time,
    time::{MINUTE, Millis, SECOND},
    web,
};

/// The scheduler's loops run every second, so a gap this long means that the machine has slept.
const SLEEP_GAP: Millis = 10 * SECOND;
const LONGEST_WAIT: Millis = 2 * MINUTE;

#[derive(Default)]
pub struct Sleeper {
    last_seen: Option<Millis>,
}

impl Sleeper {
    pub async fn wait_for_the_network(&mut self, app: &App) {
        let woke = time::now();
        if self.last_seen.is_some_and(|at| woke - at > SLEEP_GAP) {
            tracing::info!("the machine seems to have slept; waiting for the network");
            while time::now() - woke < LONGEST_WAIT
                && !is_online(app).await
                && app.pause(Duration::from_secs(1)).await
            {}
        }
        self.last_seen = Some(time::now());
    }
}

/// Whether a chat platform answers at all. Nothing but the configured services is asked.
async fn is_online(app: &App) -> bool {
    let config = app.config();
    let answers = async |url: &Url| {
        let client = web::service_client(&config, url).ok()?.build().ok()?;
        let response =
            client.head(url.clone()).timeout(Duration::from_secs(5)).send().await.ok()?;
        response.status().as_u16().lt(&500).then_some(())
    };
    let services = config.platform_urls();
    for service in &services {
        if answers(&service.0).await.is_some() {
            return true;
        }
    }
    services.is_empty()
}
