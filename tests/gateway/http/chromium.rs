//! Headless Chromium, driven over its DevTools pipe.

use std::{path::Path, process::Stdio, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdin, ChildStdout, Command},
};

use crate::support::*;

/// The one name that the browser can look up. It leads to this machine.
pub const PUBLIC_NAME: &str = "lapwing.test";
pub const PHONE: (u32, u32) = (360, 740);
pub const DESKTOP: (u32, u32) = (1200, 800);

pub struct Chromium {
    process: Child,
    commands: ChildStdin,
    answers: BufReader<ChildStdout>,
    last_id: u64,
    session: Option<Value>,
    _profile: tempfile::TempDir,
}

impl Chromium {
    /// `None` if it is not installed.
    pub async fn start(size: (u32, u32)) -> Option<Self> {
        let program = crate::browser::installed()?;
        let profile = scratch();
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, program])
            .args(["--headless", "--remote-debugging-pipe", "--no-first-run", "--no-proxy-server"])
            .args(["--disable-background-networking", "--disable-gpu", "--hide-scrollbars"])
            .arg(format!(
                "--host-resolver-rules=MAP {PUBLIC_NAME} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
            ))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            // Its sandbox refuses to start as root.
            .args(rustix::process::getuid().is_root().then_some("--no-sandbox"))
            .env("HOME", profile.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0)
            .spawn()
            .unwrap();
        let commands = process.stdin.take().unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut tab =
            Self { process, commands, answers, last_id: 0, session: None, _profile: profile };
        let target = tab.call("Target.createTarget", json!({ "url": "about:blank" })).await;
        let attach = json!({ "targetId": target["targetId"], "flatten": true });
        tab.session = Some(tab.call("Target.attachToTarget", attach).await["sessionId"].take());
        tab.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true })).await;
        tab.resize(size).await;
        Some(tab)
    }

    async fn try_call(&mut self, method: &str, params: Value) -> Result<Value, Value> {
        self.last_id += 1;
        let mut command = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = &self.session {
            command["sessionId"] = session.clone();
        }
        self.commands.write_all(format!("{command}\0").as_bytes()).await.unwrap();
        loop {
            let mut bytes = Vec::new();
            let read = self.answers.read_until(0, &mut bytes);
            tokio::time::timeout(Duration::from_secs(90), read).await.expect(method).unwrap();
            assert_eq!(bytes.pop(), Some(0), "the browser has ended");
            let mut answer: Value = serde_json::from_slice(&bytes).unwrap();
            if answer["id"] == self.last_id {
                return answer.get_mut("result").map(Value::take).ok_or(answer);
            }
        }
    }

    pub async fn call(&mut self, method: &str, params: Value) -> Value {
        self.try_call(method, params).await.unwrap()
    }

    pub async fn resize(&mut self, (width, height): (u32, u32)) {
        let screen = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600 });
        self.call("Emulation.setDeviceMetricsOverride", screen).await;
    }

    /// `light` or `dark`.
    pub async fn prefer(&mut self, scheme: &str) {
        let features = json!([{ "name": "prefers-color-scheme", "value": scheme }]);
        self.call("Emulation.setEmulatedMedia", json!({ "features": features })).await;
    }

    pub async fn eval(&mut self, script: &str) -> Value {
        let ask = json!({ "expression": script, "returnByValue": true });
        let mut answer = self.call("Runtime.evaluate", ask).await;
        assert!(answer["exceptionDetails"].is_null(), "{script}: {answer}");
        answer["result"]["value"].take()
    }

    async fn string(&mut self, script: &str) -> String {
        self.eval(script).await.as_str().unwrap().to_owned()
    }

    pub async fn text(&mut self) -> String {
        self.string("document.body.innerText").await
    }

    pub async fn address(&mut self) -> String {
        self.string("location.href").await
    }

    /// Does something that leads to another page, and waits until that has been drawn.
    async fn leaving(&mut self, deed: impl AsyncFnOnce(&mut Self)) {
        self.eval("window.isOld = true").await;
        deed(self).await;
        let script = "new Promise(requestAnimationFrame)
            .then(() => !window.isOld && document.readyState == 'complete')";
        until("the next page", async || {
            let ask = json!({ "expression": script, "awaitPromise": true });
            let answer = self.try_call("Runtime.evaluate", ask).await.ok()?;
            (answer["result"]["value"] == true).then_some(())
        })
        .await;
    }

    pub async fn open(&mut self, url: &str) {
        self.leaving(async |tab| drop(tab.call("Page.navigate", json!({ "url": url })).await))
            .await;
    }

    async fn key(&mut self, key: &str, code: u32, text: &str) {
        for kind in ["keyDown", "keyUp"] {
            let event =
                json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text });
            self.call("Input.dispatchKeyEvent", event).await;
        }
    }

    /// Presses Tab until the control with this name has the focus, which must then show.
    pub async fn tab_to(&mut self, name: &str) {
        let focused = format!("({NAME_OF})(document.activeElement)");
        for _ in 0..300 {
            if self.string(&focused).await == name {
                let outline = "getComputedStyle(document.activeElement).outlineStyle";
                assert_ne!(self.string(outline).await, "none", "{name}");
                return;
            }
            self.key("Tab", 9, "").await;
        }
        panic!("Tab never reaches {name}: {}", self.text().await);
    }

    /// Replaces a field's text, or picks from a list by its letters.
    pub async fn fill(&mut self, name: &str, text: &str) {
        self.tab_to(name).await;
        for letter in text.chars().map(String::from) {
            self.key(&letter, 0, &letter).await;
        }
    }

    pub async fn enter(&mut self) {
        self.leaving(async |tab| tab.key("Enter", 13, "\r").await).await;
    }

    pub async fn press(&mut self, name: &str) {
        self.tab_to(name).await;
        self.enter().await;
    }

    /// Like `press`, for a control that stays on the page.
    pub async fn toggle(&mut self, name: &str) {
        self.tab_to(name).await;
        self.key("Enter", 13, "\r").await;
    }

    /// Scrolls to a control, and clicks in its middle. Returns how far the page was scrolled.
    pub async fn tap(&mut self, name: &str) -> f64 {
        let find = format!(
            "{{ const it = [...document.querySelectorAll('a, button')].find(it => ({NAME_OF})(it) == {});
                it.scrollIntoView({{ block: 'center' }});
                const box = it.getBoundingClientRect();
                [box.x + box.width / 2, box.y + box.height / 2, scrollY] }}",
            json!(name)
        );
        let at = self.eval(&find).await;
        self.leaving(async |tab| {
            for kind in ["mousePressed", "mouseReleased"] {
                let event = json!({ "type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1 });
                tab.call("Input.dispatchMouseEvent", event).await;
            }
        })
        .await;
        at[2].as_f64().unwrap()
    }

    /// Fails if the page scrolls sideways, or has a control that is small or has no name.
    pub async fn check_usable(&mut self, width: u32) {
        let script = format!(
            "{{ const faults = [];
                document.querySelectorAll('details').forEach(it => it.open = true);
                if (document.documentElement.scrollWidth > {width}) faults.push('it scrolls sideways');
                for (const it of document.querySelectorAll('a, button, input, select, textarea, summary')) {{
                  const box = it.getBoundingClientRect();
                  const isPoor = Math.min(box.width, box.height) < 43.5 || box.right > {width} || !({NAME_OF})(it);
                  if (it.checkVisibility() && isPoor) faults.push(it.outerHTML);
                }}
                faults }}"
        );
        assert_eq!(self.eval(&script).await, json!([]), "{}", self.address().await);
    }

    pub async fn screenshot(&mut self, path: &Path) {
        let shot = self.call("Page.captureScreenshot", json!({})).await;
        std::fs::write(path, BASE64_STANDARD.decode(shot["data"].as_str().unwrap()).unwrap())
            .unwrap();
    }
}

/// What a screen reader would call a control.
const NAME_OF: &str = "it => (it.ariaLabel ?? it.labels?.[0]?.innerText ?? it.innerText).trim()";

impl Drop for Chromium {
    fn drop(&mut self) {
        if let Some(group) = self.process.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}
