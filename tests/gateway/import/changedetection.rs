//! changedetection.io's files, and what its watches become.

use std::{fs, io::Write, path::PathBuf};

use super::{checked, has_job, import, jobs, try_import, with};
use crate::support::*;

const PROGRAM: &str = "changedetection";

type Files = Vec<(String, String)>;

fn watch(title: &str, more: Value) -> Value {
    with(
        json!({ "title": title, "url": "http://10.0.0.1/", "time_between_check_use_default": true }),
        more,
    )
}

/// In the new layout, where a watch's folder is `w` and its place.
fn datastore(settings: Value, watches: &[Value]) -> Files {
    let files =
        watches.iter().enumerate().map(|(at, it)| (format!("w{at}/watch.json"), it.to_string()));
    files
        .chain([("changedetection.json".into(), json!({ "settings": settings }).to_string())])
        .collect()
}

fn folder(w: &World, name: &str, files: &Files) -> PathBuf {
    for (path, content) in files {
        let path = w.root.path().join(name).join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    w.root.path().join(name)
}

fn zipped(w: &World, top: &str, files: &Files) -> PathBuf {
    let path = w.root.path().join("backup.zip");
    let mut zip = zip::ZipWriter::new(fs::File::create(&path).unwrap());
    for (name, content) in files {
        zip.start_file(format!("{top}{name}"), zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap();
    path
}

#[tokio::test]
async fn each_setting_comes_over_or_is_named() {
    let w = World::new().await;
    let settings = json!({
        "requests": { "time_between_check": { "hours": 2, "days": null } },
        "application": { "global_subtractive_selectors": ["nav"], "notification_urls": ["tgram://hunter1"] },
    });
    let steps = json!([
        { "operation": "Goto site" },
        { "operation": "Enter text in field", "selector": "#pass", "optional_value": "hunter2" },
        { "operation": "Press Enter" },
        { "operation": "Click element if exists", "selector": "#ok" },
    ]);
    let watches = [
        watch(
            "Shop",
            json!({ "include_filters": [".price", "#stock"], "tags": ["t1"], "ignore_text": ["a.b", r"/\d+ Views/m"] }),
        ),
        watch("Toaster", json!({ "processor": "restock_diff" })),
        watch("Kettle", json!({ "processor": "restock_diff", "url": "http://10.0.0.1/sale/1" })),
        watch(
            "Mixed",
            json!({ "include_filters": ["h1", "xpath:.//p", "/html/body/a"], "time_between_check_use_default": false, "time_between_check": { "hours": 1, "minutes": "30" } }),
        ),
        watch("API", json!({ "include_filters": ["jq:.a[].b"], "method": "POST", "body": "a=1" })),
        watch("Members", json!({ "browser_steps": steps })),
        watch("Muted", json!({ "notification_muted": true })),
        watch("Jq", json!({ "include_filters": ["jq:.a | length"] })),
        watch("Lookahead", json!({ "ignore_text": ["/a(?=b)/"] })),
        watch("Jinja", json!({ "url": "http://10.0.0.1/?day={% now 'utc' %}" })),
        watch("Source", json!({ "url": "source:http://10.0.0.1/" })),
        watch("Gated", json!({ "trigger_text": ["a"], "text_should_not_be_present": ["b"] })),
        watch(
            "Only if",
            json!({ "conditions": [{ "field": "extracted_number", "operator": "<", "value": 5 }] }),
        ),
        watch("Picture", json!({ "processor": "image_ssim_diff" })),
        watch("Odd", json!({ "include_filters": 7 })),
        json!({ "title": null, "url": "http://10.0.0.1/news?key=hunter3" }),
    ];
    let sale = json!({ "title": "Sale", "url_match_pattern": "*/SALE/*", "overrides_watch": true, "restock_settings": { "in_stock_processing": "off", "price_change_threshold_percent": 5 } });
    let mut files = datastore(settings, &watches);
    files.extend(
        [
            (
                "t1/tag.json",
                json!({ "title": "Shopping", "ignore_text": ["Sponsored"] }).to_string(),
            ),
            ("t2/tag.json", sale.to_string()),
            (
                "w1/restock_diff.json",
                json!({ "restock_diff": { "price_change_min": 40, "price_change_max": 80 } })
                    .to_string(),
            ),
            ("w4/headers.txt", "# mine\nX-Key: hunter4\n".into()),
            ("cut/watch.json", "{\"url\":".into()),
            (
                "url-watches.json",
                json!({ "watching": { "old": watch("Stale", json!({})) } }).to_string(),
            ),
        ]
        .map(|(path, content)| (path.to_owned(), content)),
    );

    let report = import(&w, PROGRAM, &zipped(&w, "backup/datastore/", &files)).await;
    lacks(&report, &["hunter", "Stale"]);
    has(
        &report,
        &[
            "Picture: Lapwing has no image_ssim_diff",
            "Odd: its `include_filters` is damaged",
            "cut/watch.json is damaged",
            "notification settings",
            "url-watches.json is left over",
            "/allow 10.0.0.1:80\n",
            "6 paused to be checked, 3 skipped",
        ],
    );
    let all = jobs(&w).await;
    for (name, keys) in [
        (
            "Shop",
            json!({ "state": "active", "every": "2h", "select": ".price, #stock", "remove": "nav", "ignore": r"(?i:a\.b)|(?:\d+ Views)|(?i:Sponsored)", "tags": ["shopping"] }),
        ),
        ("Toaster", json!({ "state": "active", "when": "available" })),
        ("Toaster (below 40)", json!({ "when": "below", "value": "40" })),
        ("Toaster (above 80)", json!({ "when": "above", "value": "80" })),
        ("Kettle", json!({ "when": "drops", "value": "5%", "tags": ["sale"] })),
        ("Kettle (rises)", json!({ "when": "rises", "value": "5%" })),
        ("Mixed", json!({ "select": "h1", "every": "1h 30m" })),
        ("Mixed (part 2)", json!({ "select": "(.//p) | /html/body/a" })),
        (
            "API",
            json!({ "select": "$.a[*].b", "remove": null, "body": "a=1", "headers": { "x-key": "[secret]" } }),
        ),
        (
            "Members",
            json!({ "state": "active", "steps": [{ "fill": "#pass", "text": "[secret]\n" }, { "click": "#ok", "optional": true }] }),
        ),
        ("10.0.0.1/news", json!({ "when": "changes", "every": "2h" })),
    ] {
        has_job(&all, name, keys);
    }
    for name in ["Muted", "Jq", "Lookahead", "Jinja", "Source", "Gated", "Only if"] {
        has_job(&all, name, json!({ "state": "paused" }));
    }
    for again in [folder(&w, "datastore", &files), zipped(&w, "", &files)] {
        has(&import(&w, PROGRAM, &again).await, &["14 imported before", "Added 0 jobs."]);
    }
}

#[tokio::test]
async fn watches_of_the_old_layout_tell_what_they_told_before() {
    let w = World::started().await;
    let pages = |[news, version, jobs, tickets]: [&str; 4]| {
        let all = [("/news", news), ("/version", version), ("/jobs", jobs), ("/tickets", tickets)];
        all.map(|(path, text)| w.site.html(path, &format!("<h1>Village</h1>{text}")))
    };
    let [news, version, jobs, tickets] = pages([
        "<p>Fair</p><p>ADVERT 1</p><nav>1</nav>",
        "<p>Version 1.0 of May</p>",
        "<p>Baker</p>",
        "<p>SOLD OUT</p>",
    ]);
    let old = json!({
        "settings": {
            "requests": { "time_between_check": { "seconds": 0.3 } },
            "application": { "tags": { "t": { "title": "Home", "ignore_text": ["advert"] } } },
        },
        "watching": {
            "a": { "title": "News", "url": news, "tags": ["t"], "subtractive_selectors": ["nav"] },
            "b": { "title": "Firmware", "url": version, "extract_text": [r"/version (\d+\.\d+)/", "beta"] },
            "c": { "title": "Jobs", "url": jobs, "trigger_text": ["beekeeper", "/miller|smith/"] },
            "d": { "title": "Tickets", "url": tickets, "text_should_not_be_present": ["Sold out"] },
        },
    });
    import(&w, PROGRAM, &folder(&w, "old", &vec![("url-watches.json".into(), old.to_string())]))
        .await;
    let all_checked = async || {
        for path in ["/news", "/version", "/jobs", "/tickets"] {
            checked(&w, path).await;
        }
    };
    all_checked().await;
    pages([
        "<p>Fair</p><p>ADVERT 2</p><nav>2</nav>",
        "<p>Version 1.0 of June</p>",
        "<p>Cook</p>",
        "<p>Still sold out</p>",
    ]);
    all_checked().await;
    assert_eq!(w.telegram.texts(OWNER), [""; 0]);
    pages(["<p>Flood</p>", "<p>Version 1.1 of June</p>", "<p>Beekeeper</p>", "<p>On sale</p>"]);
    for text in ["Flood", "1.1", "Jobs now matches", "Tickets now lacks"] {
        w.telegram.shows(OWNER, text).await;
    }
}

#[tokio::test]
async fn what_is_not_a_readable_datastore_is_refused() {
    let w = World::new().await;
    let files = |all: &[(&str, &str)]| -> Files {
        all.iter().map(|it| (it.0.into(), it.1.into())).collect()
    };
    let stale = json!({ "watching": { "a": watch("Stale", json!({})) } }).to_string();
    let loose = folder(&w, "loose", &files(&[("empty.zip", ""), ("text.zip", "words")]));
    let huge = folder(&w, "huge", &files(&[("url-watches.json", "{")]));
    fs::File::options()
        .write(true)
        .open(huge.join("url-watches.json"))
        .unwrap()
        .set_len(1 << 30)
        .unwrap();
    for (path, cause) in [
        (loose.join("absent"), "cannot read it"),
        (loose.join("empty.zip"), "it is empty"),
        (loose.join("text.zip"), "not a zip"),
        (loose, "it has neither"),
        (huge, "over 64 MB"),
        (
            zipped(&w, "", &files(&[("changedetection.json", "{"), ("url-watches.json", &stale)])),
            "changedetection.json is damaged",
        ),
        (
            folder(
                &w,
                "two",
                &files(&[("a/url-watches.json", &stale), ("b/url-watches.json", &stale)]),
            ),
            "two datastores",
        ),
        (folder(&w, "list", &files(&[("url-watches.json", "[]")])), "has no `watching`"),
    ] {
        let (is_done, report) = try_import(&w, PROGRAM, &path).await;
        assert!(!is_done, "{report}");
        has(&report, &[cause]);
    }
    assert!(jobs(&w).await.is_empty());
}
