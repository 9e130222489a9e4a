//! What a command can and cannot do, under each sandbox. `.ci/run` runs these as root and as an
//! ordinary user. A sandbox that this machine lacks is left out with a word, except in CI.

use std::os::unix::fs::PermissionsExt;

use crate::support::{site::Page, *};

async fn under(sandbox: &str) -> Option<World> {
    let mut w = World::new().await;
    // A readable folder that holds the home must not open the home.
    let readable =
        if sandbox == "landlock" { w.root.path().to_owned() } else { w.root.path().join("nas") };
    std::fs::create_dir_all(w.root.path().join("nas")).unwrap();
    std::fs::write(w.root.path().join("nas/shared"), "on the nas").unwrap();
    w.set(&format!("exec = {{ sandbox = '{sandbox}', read_paths = ['{}'] }}", readable.display()));
    w.env.push(("PRIVATE_VARIABLE", "the-family-recipe".to_owned()));
    w.start().await;
    if w.ask(OWNER, "/status").await.contains("none works here") {
        left_out(&format!("{sandbox} does not work here"));
        return None;
    }
    Some(w)
}

async fn run(w: &World, command: &str) -> String {
    w.tool("exec", json!({ "command": command })).await
}

async fn walls_hold(sandbox: &str) {
    let Some(w) = under(sandbox).await else { return };
    let outside = scratch();
    std::fs::write(outside.path().join("private"), "the-family-recipe").unwrap();
    std::fs::create_dir_all(w.home().join("skills/greet")).unwrap();
    std::fs::write(w.home().join("skills/greet/run.sh"), "echo from a skill").unwrap();
    let home = w.home();
    let root = w.root.path().display();
    let outside = outside.path().display();
    let home = home.display();
    let gateway = w.pid().as_raw_nonzero();

    let allowed = format!(
        "echo own > f && cat f {root}/nas/shared && sh {home}/skills/greet/run.sh && cat $(mktemp) && id -u"
    );
    has(&run(&w, &allowed).await, &["own", "on the nas", "from a skill", "[exit code 0]"]);
    w.site.put("/", Page::of("text/plain", "the network works"));
    let fetch = format!(
        r"exec 3<>/dev/tcp/127.0.0.1/{}; printf 'GET / HTTP/1.0\r\n\r\n' >&3; cat <&3",
        w.site.address.port()
    );
    has(&run(&w, &fetch).await, &["the network works"]);

    let secrets = format!(
        "{home}/config.toml {home}/lapwing.db {outside}/private /proc/{gateway}/environ /proc/{gateway}/root{outside}/private"
    );
    let read = run(&w, &format!("env; ln -s {outside}/private link; for f in link {secrets}; do head -c1 $f >/dev/null && echo READ $f; done")).await;
    lacks(&read, &["READ", "family"]);
    let targets =
        format!("{outside}/new {home}/new {root}/nas/new {home}/skills/new /usr/lapwing-test");
    lacks(
        &run(&w, &format!("for f in {targets}; do touch $f && echo WROTE $f; done")).await,
        &["WROTE"],
    );
    has(
        &run(&w, "grep CapEff /proc/self/status; ulimit -d -f").await,
        &["0000000000000000", "4194304"],
    );
    lacks(&run(&w, "ulimit -d -f").await, &["unlimited"]);
}

#[tokio::test]
async fn bubblewraps_walls_hold() {
    walls_hold("bubblewrap").await;
}

#[tokio::test]
async fn landlocks_walls_hold() {
    walls_hold("landlock").await;
}

#[tokio::test]
async fn git_python_and_wget_work_in_each_sandbox() {
    for sandbox in ["bubblewrap", "landlock"] {
        let Some(w) = under(sandbox).await else { continue };
        if !run(&w, "hash git python3 wget").await.contains("[exit code 0]") {
            return left_out("one of git, python3 and wget is missing");
        }
        let url = w.site.put("/", Page::of("text/plain", "fetched\n"));
        let script = format!(
            "git init -qb main repo && cd repo && echo a > a && git add a &&
             git -c user.name=Ada -c user.email=ada@example.org commit -qm first &&
             git clone -q . ../copy && git -C ../copy log --format=%s && wget -qO- {url} &&
             python3 -c 'import concurrent.futures as f, ssl, tempfile
tempfile.TemporaryFile(); print(sum(f.ThreadPoolExecutor().map(abs, [-1, -2])))'"
        );
        assert_eq!(
            run(&w, &script).await,
            "first\nfetched\n3\n[exit code 0]\n[The shell is now in repo]"
        );
        let pool = "python3 -c 'import multiprocessing as m; print(m.Pool(2).map(abs, [-7]))'";
        let expected = if sandbox == "landlock" { "use ThreadPoolExecutor" } else { "[7]" };
        has(&run(&w, pool).await, &[expected]);
    }
}

/// Docker itself is not needed: a script of that name notes how the container would be started.
#[tokio::test]
async fn docker_runs_as_this_user_unless_it_is_rootless() {
    for (security, has_user) in [("[name=seccomp]", true), ("[name=seccomp name=rootless]", false)]
    {
        let mut w = World::new().await;
        let docker = w.root.path().join("docker");
        let script = format!(
            "#!/bin/sh\ncase $1 in info) echo '{security}' ;; run) echo \"$@\" > \"$0.run\" ;; esac"
        );
        std::fs::write(&docker, script).unwrap();
        std::fs::set_permissions(&docker, std::fs::Permissions::from_mode(0o755)).unwrap();
        w.set("exec.sandbox = 'container'");
        w.env.push(("PATH", w.root.path().display().to_string()));
        w.start().await;
        run(&w, "true").await;
        let arguments = std::fs::read_to_string(docker.with_extension("run")).unwrap();
        has(&arguments, &["--pids-limit 512", "label=disable", "--cap-drop ALL"]);
        lacks(&arguments, &["nproc"]);
        assert_eq!(arguments.contains("--user="), has_user);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn other_programs_sockets_are_out_of_reach_and_processes_are_capped() {
    use std::os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixListener},
    };
    for sandbox in ["bubblewrap", "landlock"] {
        let Some(w) = under(sandbox).await else { continue };
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("s");
        let name = format!("lapwing-test-{}", fastrand::u64(..));
        let _listeners = (
            UnixListener::bind(&path).unwrap(),
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap(),
        );
        let knock = r#"perl -MSocket -e 'for ($ARGV[0], "\0$ARGV[1]") { socket(S, AF_UNIX, SOCK_STREAM, 0);
            print connect(S, pack("Sa*", AF_UNIX, $_)) ? "REACHED\n" : "refused\n" }'"#;
        has(&run(&w, &format!("{knock} {} {name}", path.display())).await, &["refused\nrefused"]);
        has(
            &run(&w, "for i in $(seq 600); do sleep 60 & done; wait").await,
            &["limit of 512 processes"],
        );
    }
}

#[tokio::test]
async fn with_no_sandbox_every_command_needs_approval() {
    let mut w = World::new().await;
    w.set("exec.sandbox = 'bubblewrap'");
    let broken = w.root.path().join("bwrap");
    std::fs::write(&broken, "#!/bin/sh\necho 'bwrap: no user namespaces' >&2; exit 1").unwrap();
    std::fs::set_permissions(&broken, std::fs::Permissions::from_mode(0o755)).unwrap();
    w.env.push(("PATH", format!("{}:/usr/bin:/bin", w.root.path().display())));
    w.start().await;
    let status = w.ask(OWNER, "/status").await;
    has(&status, &["none works here", "bwrap: no user namespaces"]);
    lacks(&status, &["install bubblewrap"]);
    w.model.on("go", [calls("exec", json!({ "command": "touch made" })), says("finished")]);
    w.telegram.say(OWNER, "go");
    let question = w.telegram.shows(OWNER, "This machine has no sandbox").await;
    assert!(!w.workspace().join("made").exists());
    w.telegram.press(OWNER, &question, "Allow");
    w.telegram.shows(OWNER, "finished").await;
    assert!(w.workspace().join("made").exists());

    std::fs::write(&broken, "#!/bin/sh\nexit 0").unwrap();
    let works =
        async || w.ask(OWNER, "/status").await.contains("Sandbox: bubblewrap").then_some(());
    until("the sandbox to be tried again", works).await;
}

/// `LAPWING_TEST_IMAGE` names an image with a shell that Podman already has.
#[tokio::test]
async fn a_container_keeps_its_state_kills_on_timeout_and_goes_when_idle() {
    let Ok(image) = std::env::var("LAPWING_TEST_IMAGE") else {
        return left_out("the container test needs Podman and LAPWING_TEST_IMAGE");
    };
    let mut w = World::new().await;
    w.set(&format!("exec = {{ sandbox = 'container', image = '{image}' }}"));
    w.env.push(("LAPWING_FAULT_IDLE", "15".to_owned()));
    w.env.extend(
        ["HOME", "CONTAINERS_CONF", "CONTAINERS_STORAGE_CONF"]
            .into_iter()
            .filter_map(|name| Some((name, std::env::var(name).ok()?))),
    );
    w.start().await;
    let first = run(
        &w,
        &format!(
            "pwd; hostname > name; echo kept > /tmp/x; export A=1; cat {}/config.toml",
            w.home().display()
        ),
    )
    .await;
    has(&first, &["/workspace", "No such file", "[exit code 1]"]);
    has(&run(&w, "cat /tmp/x; echo A=$A; sleep 600 &").await, &["kept", "A=1", "[exit code 0]"]);
    let slow =
        json!({ "command": "echo early; while sleep 0.1; do echo >> ticks; done", "timeout": 2 });
    has(&w.tool("exec", slow).await, &["early", "timed out"]);
    has(&run(&w, "rm ticks; sleep 1; ls").await, &["name\n[exit code 0]"]);
    let name = w.file("name");
    let is_gone = async || {
        !tokio::process::Command::new("podman")
            .args(["container", "exists", name.trim()])
            .status()
            .await
            .unwrap()
            .success()
    };
    assert!(!is_gone().await);
    until("the idle container to go", async || is_gone().await.then_some(())).await;
}

#[tokio::test]
async fn the_home_is_made_private_and_prompt_files_cannot_link_out_of_the_workspace() {
    let mut w = World::new().await;
    std::fs::write(w.home().join("private"), "the-family-recipe").unwrap();
    std::fs::set_permissions(w.home(), std::fs::Permissions::from_mode(0o777)).unwrap();
    for name in ["MEMORY.md", "AGENTS.md"] {
        std::os::unix::fs::symlink("../private", w.workspace().join(name)).unwrap();
    }
    std::os::unix::fs::symlink("..", w.workspace().join("skills")).unwrap();
    w.start().await;
    let reads = calls("memory", json!({ "action": "search", "text": "recipe" }))
        .and_calls("grep", json!({ "pattern": "recipe" }))
        .and_calls("read_file", json!({ "path": "knowledge/../private" }))
        .and_calls("message", json!({ "files": ["AGENTS.md"] }));
    lacks(&w.turn(OWNER, [reads]).await.text(), &["family"]);
    lacks(&w.ask(OWNER, "/memory").await, &["family"]);
    for (path, mode) in [(w.home(), 0o700), (w.home().join("config.toml"), 0o600)] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, mode);
    }
}
