//! `SKILL.md` folders as other agents' users have them.

use crate::support::*;

#[tokio::test]
async fn skills_are_listed_with_their_slips_forgiven_and_their_faults_named() {
    let mut w = World::new().await;
    w.set(&format!("skills.paths = ['{}/more']", w.root.path().display()));
    let wide = "\u{feff}---\r\ndescription: Wide text\r\n---\r\nBody"
        .encode_utf16()
        .flat_map(u16::to_le_bytes);
    let needs =
        "{\n    \"openclaw\": { \"requires\": { \"bins\": [\"no-such-program\",], }, },\n  }";
    for (path, content) in [
        ("home/skills/notes/SKILL.md", "---\nname: notes\ndescription: Notes. Use for: lists # and more\n---\nRun {baseDir}/go.sh".into()),
        ("home/skills/notes/go.sh", b"echo script ran".to_vec()),
        ("home/skills/office/wide/SKILL.md", wide.collect()),
        ("home/workspace/skills/folded/skill.md", "\n---\nname: 'folded'\ndescription: >\n\tOne line\n\tand another\n---\nBody".into()),
        ("more/needy/SKILL.md", format!("---\ndescription: x\nmetadata:\n  {needs}\n---\n").into()),
        ("more/always/SKILL.md", "---\ndescription: x\nmetadata: {\"nanobot\":{\"always\":true}}\n---\nAlways bow.".into()),
        ("more/mac/SKILL.md", "---\ndescription: x\nplatforms: [windows]\n---\n".into()),
        ("more/bare/SKILL.md", "# No front matter".into()),
    ] {
        let path = w.root.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    w.start().await;
    let prompt = w.turn(OWNER, []).await.messages()[0].to_string();
    has(
        &prompt,
        &[
            "notes: Notes. Use for: lists # and more",
            "wide: Wide text",
            "folded: One line and another",
            "Always bow.",
        ],
    );
    has(
        &prompt,
        &["it needs no-such-program", "only for windows", "bare/SKILL.md: it has no front matter"],
    );
    lacks(&prompt, &["go.sh"]);

    let script = format!("{}/skills/notes/go.sh", w.home().display());
    let steps = calls("skill", json!({ "name": "notes" }))
        .and_calls("read_file", json!({ "path": script }))
        .and_calls("exec", json!({ "command": format!("sh {script}") }));
    w.model.on("use notes", [steps]);
    w.tool("spawn", json!({ "task": "use notes" })).await;
    let seen = w.model.asked("use notes", 1).await;
    has(
        &seen.results().concat(),
        &[&format!("Run {script}"), "1\techo script ran", "script ran\n[exit code 0]"],
    );
    has(&seen.messages()[0].to_string(), &["wide: Wide text"]);
}
