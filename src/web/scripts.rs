//! Whether a page's scripts have more to show than its HTML does.

use std::sync::LazyLock;

use dom_query::{Document, Matcher, NodeRef};
use regex::RegexBuilder;
use serde::{Deserialize, Serialize};

/// The elements in which frameworks usually draw a page.
pub const MOUNTS: &str =
    "main, [role=main], app-root, #app, #root, #main, #content, #__next, #__nuxt, #___gatsby";

/// A line that stands in for content, in either case. JavaScript reads this regex too.
pub const PLACEHOLDER: &str = r"^((loading|fetching|please wait|laden|lädt|wird geladen|chargement|cargando|caricamento|carregando|загрузка|加载中|読み込み中)([^\n]{0,30}(\.\.\.|…)|\.*)|\{\{[^\n]*\}\})$";

/// What Alpine, Vue, AngularJS and htmx have yet to show, hide or fill.
const DIRECTIVES: &str =
    "[x-show], [x-text], [v-if], [v-show], [ng-if], [ng-show], [hx-trigger*=load]";
const NAMED_CONTAINERS: &str = "body [id]:not(input, img, a, textarea, canvas, iframe)";
/// What a page does not show.
pub const HIDDEN: &str = "head, script, style, noscript, template, svg, [hidden]";
const FURNITURE: &str = "header, footer, nav, aside, [role=banner], [role=contentinfo], \
    [role=navigation], #header, #footer, div.header, div.footer";
/// With fewer characters than this between its header and footer, a page may be unfinished.
const SPARSE: usize = 400;
/// With fewer than this, a placeholder is all that it has to say.
const BARE: usize = 60;

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Scripting {
    #[default]
    None,
    /// It has scripts, and content of its own.
    Some,
    /// It has an empty place that its scripts may fill.
    Sparse,
    /// It has at most a header, a footer and a placeholder.
    Shell,
}

impl Scripting {
    pub fn of(page: &Document) -> Self {
        if !has_scripts(page) {
            return Self::None;
        }
        let page = page.clone();
        page.select(HIDDEN).remove();
        let is_blank = is_empty(&page.root());
        page.select(FURNITURE).remove();
        let own = page.formatted_text();
        let size = own.trim().chars().count();
        let has_empty = |selector| page.select(selector).nodes().iter().any(is_empty);
        let is_waiting = own.lines().any(is_placeholder);
        // An anchor for a "skip to content" link is empty too.
        let has_empty_mount = page
            .select(MOUNTS)
            .nodes()
            .iter()
            .any(|it| is_empty(it) && !it.is("a, span, #main, #content"));
        let is_unfinished = is_waiting || has_empty_mount || page.select(DIRECTIVES).exists();
        let has_a_gap = || size == 0 || has_empty(MOUNTS) || has_empty(NAMED_CONTAINERS);
        let asks_for_scripts = own.to_lowercase().contains("enable javascript");
        if is_blank
            || (size == 0 && has_empty("body *"))
            || (size < BARE && is_waiting)
            || (size < SPARSE && asks_for_scripts)
        {
            Self::Shell
        } else if is_unfinished || (size < SPARSE && has_a_gap()) {
            Self::Sparse
        } else {
            Self::Some
        }
    }

    /// As [`Self::of`] would find, without copying a page that has text of its own.
    pub fn is_a_shell(page: &Document) -> bool {
        !has_much_text(page) && Self::of(page) == Self::Shell
    }
}

/// Whether it shows too much between its header and footer to be a shell.
fn has_much_text(page: &Document) -> bool {
    static NOT_ITS_OWN: LazyLock<Matcher> = LazyLock::new(|| {
        Matcher::new(&format!("{HIDDEN}, {FURNITURE}")).expect("a valid selector")
    });
    let mut size = 0;
    let mut ahead = vec![page.root()];
    while let Some(node) = ahead.pop().filter(|_| size < SPARSE) {
        ahead.extend(node.next_sibling());
        if node.is_text() {
            size += node.text().chars().filter(|c| !c.is_whitespace()).take(SPARSE).count();
        } else if !(node.is_element() && node.is_match(&NOT_ITS_OWN)) {
            ahead.extend(node.first_child());
        }
    }
    size >= SPARSE
}

fn is_empty(element: &NodeRef) -> bool {
    element.normalized_char_count() == 0
}

/// Blocks of data, such as JSON-LD, do not count.
pub fn has_scripts(page: &Document) -> bool {
    page.select_single("script:not([type*=json i]):not([type*=template i])").exists()
}

pub fn is_placeholder(text: &str) -> bool {
    static PATTERN: LazyLock<regex::Regex> = LazyLock::new(|| {
        RegexBuilder::new(PLACEHOLDER).case_insensitive(true).build().expect("a valid pattern")
    });
    text.len() < 100 && PATTERN.is_match(text.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_is_told_from_a_page_that_only_has_scripts() {
        let article = "A sentence of the article. ".repeat(20);
        for (body, expected) in [
            ("<div id=root></div>", Scripting::Shell),
            (
                "<header>Shop Deals</header><div id=app></div><footer>Imprint</footer>",
                Scripting::Shell,
            ),
            ("<nav>Home</nav><h1>Status</h1><p>Loading the data…</p>", Scripting::Shell),
            (&format!("<nav>{article}</nav><p hidden>{article}</p><div></div>"), Scripting::Shell),
            ("<h1>Tickets</h1><div id=list></div>", Scripting::Sparse),
            ("<header><h1>Open today</h1></header>", Scripting::Sparse),
            ("<h1>Loading dock hours</h1><p>Nine to five</p>", Scripting::Some),
            (&format!("<p>{article}</p><div id=app></div>"), Scripting::Sparse),
            (&format!("<p>{article}</p><main>Loading…</main>"), Scripting::Sparse),
            (&format!("<p>{article}</p><ul><li>Fetching flats…</ul>"), Scripting::Sparse),
            ("<b x-show=gone>Sold out</b><b x-show=!gone>On sale</b>", Scripting::Sparse),
            (&format!("<a id=main></a><p>{article}</p><div id=popup></div>"), Scripting::Some),
        ] {
            let page = Document::from(format!("{body}<script src=a.js></script>"));
            assert_eq!(Scripting::of(&page), expected, "{body}");
            assert_eq!(Scripting::is_a_shell(&page), expected == Scripting::Shell, "{body}");
        }
        let data =
            Document::from("<div id=root></div><script type=application/ld+json>{}</script>");
        assert_eq!(Scripting::of(&data), Scripting::None);
    }
}
