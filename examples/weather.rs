//! Lapwing with one more tool. `cargo run --example weather` takes the same commands as `lapwing`.

use std::{error::Error, process::ExitCode, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;

struct Weather;

#[derive(Deserialize, JsonSchema)]
struct Place {
    /// Degrees north
    latitude: f64,
    /// Degrees east
    longitude: f64,
}

#[derive(Deserialize)]
struct Forecast {
    current: Current,
}

#[derive(Deserialize)]
struct Current {
    temperature_2m: f64,
    wind_speed_10m: f64,
}

impl lapwing::Tool for Weather {
    const NAME: &str = "weather";
    const DESCRIPTION: &str = "The temperature and the wind at a place, now.";
    const READS_ONLY: bool = true;
    const FOR_MEMBERS: bool = true;
    type Args = Place;

    async fn run(&self, place: Place) -> Result<String, Box<dyn Error + Send + Sync>> {
        let service =
            std::env::var("WEATHER_URL").unwrap_or("https://api.open-meteo.com/v1/forecast".into());
        let request = reqwest::Client::new()
            .get(service)
            .query(&[("latitude", place.latitude), ("longitude", place.longitude)])
            .query(&[("current", "temperature_2m,wind_speed_10m")])
            .timeout(Duration::from_secs(20));
        let Forecast { current } = request.send().await?.error_for_status()?.json().await?;
        Ok(format!("{} °C, wind {} km/h", current.temperature_2m, current.wind_speed_10m))
    }
}

fn main() -> ExitCode {
    lapwing::Lapwing::new().tool(Weather).main()
}
