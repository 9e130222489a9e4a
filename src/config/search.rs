//! `[search]`.

use serde::{Deserialize, Deserializer, de::Error};

use super::{Secret, WebUrl};

/// Brave refuses every search that names a code outside these two lists.
const COUNTRIES: &str = "ALL AR AT AU BE BR CA CH CL CN DE DK ES FI FR GB GR HK ID IN IT JP KR MX \
    MY NL NO NZ PH PL PT RU SA SE TR TW US ZA";
const LANGUAGES: &str = "ar bg bn ca cs da de el en en-gb es et eu fi fr gl gu he hi hr hu is it \
    jp kn ko lt lv ml mr ms nb nl pa pl pt-br pt-pt ro ru sk sl sr sv ta te th tr uk vi zh-hans \
    zh-hant";

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Search {
    pub api_key: Option<Secret>,
    pub api_url: Option<WebUrl>,
    #[serde(deserialize_with = "country")]
    pub country: Option<String>,
    #[serde(deserialize_with = "language")]
    pub language: Option<String>,
    pub daily_searches: u32,
}

impl Default for Search {
    fn default() -> Self {
        Self { api_key: None, api_url: None, country: None, language: None, daily_searches: 200 }
    }
}

fn country<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    one_of(COUNTRIES, String::deserialize(deserializer)?.trim()).map(Some)
}

fn language<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let code = String::deserialize(deserializer)?.trim().to_lowercase();
    // Brave has a code of its own for Japanese.
    one_of(LANGUAGES, if code == "ja" { "jp" } else { &code }).map(Some)
}

fn one_of<E: Error>(codes: &str, code: &str) -> Result<String, E> {
    let known = codes.split(' ').find(|known| known.eq_ignore_ascii_case(code));
    known.map(str::to_owned).ok_or_else(|| {
        E::custom(format!("Brave has no `{code}`; write one of {}", codes.replace(' ', ", ")))
    })
}
