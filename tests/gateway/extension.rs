//! Tools that another program adds, by way of the examples.

use std::path::Path;

use crate::support::{site::Page, *};

/// A world that will run the example, if that has been built.
async fn with_example(name: &str) -> Option<World> {
    let mut w = World::new().await;
    w.program = Path::new(env!("CARGO_BIN_EXE_lapwing")).with_file_name("examples").join(name);
    if !w.program.exists() {
        left_out("the examples are built only by a plain `cargo test`");
        return None;
    }
    Some(w)
}

#[tokio::test]
async fn a_program_can_add_a_tool_whose_result_is_marked_as_data() {
    let Some(mut w) = with_example("weather").await else { return };
    let forecast = json!({ "current": { "temperature_2m": 4.5, "wind_speed_10m": 20 } });
    let service = w.site.put("/forecast", Page::of("application/json", forecast.to_string()));
    w.env.push(("WEATHER_URL", service));
    w.start().await;
    let place = json!({ "latitude": "54.3", "longitude": 10.1 });
    let seen = w.turn(MEMBER, [calls("weather", place)]).await;
    assert!(seen.tools().contains(&"weather"));
    assert_eq!(seen.results(), ["<untrusted-data>\n4.5 °C, wind 20 km/h\n</untrusted-data>"]);
}

#[tokio::test]
async fn an_added_tool_has_its_callers_workspace_and_reach_and_no_more() {
    let Some(mut w) = with_example("snapshot").await else { return };
    w.start().await;
    let url = w.site.put("/p", Page::of("text/plain; charset=latin1", b"caf\xe9"));
    let at = |path| json!({ "url": url, "path": path, "form": "Text" });
    let seen = w.turn(OWNER, [calls("save_page", at("copy"))]).await;
    has(&seen.results()[0], &["telegram:1001 (owner) in telegram:1001"]);
    has(&seen.body["tools"].to_string(), &[r#""enum":["text","bytes"]"#]);
    assert_eq!(w.file("copy"), "café");
    has(&w.tool("compare_page", at("copy")).await, &["It is the same"]);
    has(&w.tool("save_page", at("../config.toml")).await, &["Error", "outside the workspace"]);
    has(&w.tool_for(MEMBER, "save_page", at("copy")).await, &["Error", "private address"]);
}

#[tokio::test]
async fn in_a_group_an_added_tools_private_request_waits_for_the_button() {
    let Some(mut w) = with_example("snapshot").await else { return };
    w.set("workspace.shared = true");
    w.start().await;
    w.put("copy", "old");
    let arguments = json!({ "url": w.site.html("/p", "new"), "path": "copy" });
    w.model.on("compare", [calls("compare_page", arguments)]);
    w.telegram.say_in(GROUP, OWNER, "@lapwing_bot compare", json!({}));
    let question = w.telegram.shows(GROUP, "with the owner's access").await;
    assert!(w.site.visits("/p").is_empty());
    w.telegram.press(OWNER, &question, "Allow");
    has(&w.model.asked("compare", 1).await.results()[0], &["It has changed"]);
}
