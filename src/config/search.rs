//! `[search]`.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{Secret, WebUrl};

/// Brave refuses every search that names a code outside these two lists.
const COUNTRIES: &str = "ALL AR AT AU BE BR CA CH CL CN DE DK ES FI FR GB GR HK ID IN IT JP KR MX \
    MY NL NO NZ PH PL PT RU SA SE TR TW US ZA";
const LANGUAGES: &str = "ar bg bn ca cs da de el en en-gb es et eu fi fr gl gu he hi hr hu is it \
    jp kn ko lt lv ml mr ms nb nl pa pl pt-br pt-pt ro ru sk sl sr sv ta te th tr uk vi zh-hans \
    zh-hant";

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum SearchProvider {
    Brave,
    #[strum(to_string = "SearXNG")]
    Searxng,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Search {
    pub provider: SearchProvider,
    pub api_key: Option<Secret>,
    api_url: Option<WebUrl>,
    /// As the provider writes it. SearXNG has none, and takes it as a part of the language.
    pub country: Option<String>,
    /// As the provider writes it.
    pub language: Option<String>,
    pub daily_searches: u32,
}

impl Default for Search {
    fn default() -> Self {
        Self {
            provider: SearchProvider::Brave,
            api_key: None,
            api_url: None,
            country: None,
            language: None,
            daily_searches: 200,
        }
    }
}

impl Search {
    pub fn is_set_up(&self) -> bool {
        self.provider == SearchProvider::Searxng || self.api_key.is_some()
    }

    /// Only Brave can be without `api_url`.
    pub fn url(&self) -> WebUrl {
        self.api_url.clone().unwrap_or_else(|| WebUrl::builtin("https://api.search.brave.com"))
    }

    /// Refuses what the provider cannot use, and puts the codes into its spelling.
    pub(super) fn fit_to_provider(&mut self) -> Result<()> {
        let country = self.country.take().map(|code| code.trim().to_uppercase());
        let language = self.language.take().map(|code| code.trim().to_lowercase());
        match self.provider {
            SearchProvider::Brave => {
                // Brave has a code of its own for Japanese.
                let language =
                    language.map(|code| if code == "ja" { "jp".to_owned() } else { code });
                self.country = known_to_brave(COUNTRIES, country).context("search.country")?;
                self.language = known_to_brave(LANGUAGES, language).context("search.language")?;
            }
            SearchProvider::Searxng => {
                ensure!(
                    self.api_url.is_some(),
                    "SearXNG needs search.api_url, the address of your instance, such as http://localhost:8888"
                );
                ensure!(self.api_key.is_none(), "SearXNG takes no key; remove search.api_key");
                self.language = searxng_locale(language, country.filter(|code| code != "ALL"))?;
            }
        }
        Ok(())
    }
}

fn known_to_brave(codes: &str, code: Option<String>) -> Result<Option<String>> {
    if let Some(code) = &code {
        ensure!(
            codes.split(' ').any(|known| known == code),
            "Brave has no `{code}`; write one of {}",
            codes.replace(' ', ", ")
        );
    }
    Ok(code)
}

/// Such as `de` or `de-AT`. Brave's spellings are read too, so that they survive a change of provider.
fn searxng_locale(language: Option<String>, country: Option<String>) -> Result<Option<String>> {
    let is_code = |code: &str, longest| {
        (2..=longest).contains(&code.len()) && code.bytes().all(|it| it.is_ascii_alphabetic())
    };
    if let Some(country) = &country {
        ensure!(
            is_code(country, 2) && country != "UK",
            "search.country: there is no `{country}`; write two letters, such as DE or GB, or ALL"
        );
    }
    let Some(written) = language else { return Ok(country.map(|country| format!("en-{country}"))) };
    let code = match written.as_str() {
        "jp" => "ja",
        "zh-hans" => "zh-cn",
        "zh-hant" => "zh-tw",
        other => other,
    };
    let (language, region) = match code.split_once('-') {
        Some((language, region)) => (language, Some(region.to_uppercase())),
        None => (code, None),
    };
    ensure!(
        is_code(language, 3) && region.as_ref().is_none_or(|region| is_code(region, 2)),
        "search.language: SearXNG has no `{written}`; write a code such as de or pt-br, or all"
    );
    if let Some(country) = &country {
        ensure!(
            language != "all" && region.as_ref().is_none_or(|region| region == country),
            "SearXNG cannot join search.language `{written}` with search.country `{country}`; \
             remove the country, or write a language alone, such as en"
        );
    }
    Ok(Some(match country.or(region) {
        Some(region) => format!("{language}-{region}"),
        None => language.to_owned(),
    }))
}
