//! Words for full-text search. Chinese, Japanese and Thai have no spaces, so their characters are
//! indexed alone and in pairs. A term has only letters and digits, so no query can be syntax.

const MOST_IN_A_QUERY: usize = 40;
const COMMON: &str = "a an and are as at be by did do does for from how i in is it me my of on or s \
    that the this to was what when where which who why with you";

fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

/// How a script that has no spaces is cut into terms.
#[derive(Clone, Copy, PartialEq)]
enum Unspaced {
    Pairs,
    PairsAndSingles,
}

fn terms(text: &str, unspaced: Unspaced) -> Vec<String> {
    let mut terms = Vec::new();
    for word in text.to_lowercase().split(|c: char| !c.is_alphanumeric()) {
        let chars: Vec<char> = word.chars().collect();
        for run in chars.chunk_by(|a, b| is_unspaced(*a) == is_unspaced(*b)) {
            if run.len() == 1 || !is_unspaced(run[0]) {
                terms.push(run.iter().take(60).collect());
                continue;
            }
            terms.extend(run.windows(2).map(String::from_iter));
            terms.extend(
                run.iter().filter(|_| unspaced == Unspaced::PairsAndSingles).map(char::to_string),
            );
        }
    }
    terms
}

pub fn index_terms(text: &str) -> String {
    terms(text, Unspaced::PairsAndSingles).join(" ")
}

pub fn query_terms(query: &str) -> Vec<String> {
    let mut all = terms(query, Unspaced::Pairs);
    let is_telling = |term: &String| COMMON.split(' ').all(|common| common != term);
    if all.iter().any(is_telling) {
        all.retain(is_telling);
    }
    all.truncate(MOST_IN_A_QUERY);
    all.sort();
    all.dedup();
    all
}
