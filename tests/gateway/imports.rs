//! The import order that `src/lib.rs` declares, and the absence of import circles.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
    sync::LazyLock,
};

use regex::Regex;

/// A module's path from the crate's root, such as `["store", "jobs"]`.
type Module = Vec<String>;
type Imports = BTreeMap<Module, BTreeSet<Module>>;

/// Every module's source, without its comments.
fn sources() -> BTreeMap<Module, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let comment = Regex::new(r"(?m)^\s*//.*\n").unwrap();
    let files = ignore::Walk::new(&root).map(|entry| entry.unwrap().into_path());
    let read = |file: std::path::PathBuf| {
        let name = file.strip_prefix(&root).unwrap().with_extension("");
        let segments = name.iter().map(|segment| segment.to_string_lossy().into_owned());
        let module = segments.filter(|segment| segment != "mod" && segment != "lib").collect();
        (module, comment.replace_all(&fs::read_to_string(&file).unwrap(), "").into_owned())
    };
    files.filter(|file| file.extension().is_some_and(|it| it == "rs")).map(read).collect()
}

/// The paths in the tree at the start of `text`: `a::{b, c::d}` has `a::b` and `a::c::d`.
fn paths_in(text: &str) -> Vec<Module> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+|::|\S").unwrap());
    let mut found = Vec::new();
    let mut path = Module::new();
    let mut open_braces = Vec::new();
    for token in TOKEN.find_iter(text).map(|token| token.as_str()) {
        match (token, open_braces.last()) {
            ("::", _) => {}
            ("{", _) => open_braces.push(path.len()),
            ("," | "}", Some(&depth)) => {
                found.extend((path.len() > depth).then(|| path.clone()));
                path.truncate(depth);
                if token == "}" {
                    open_braces.pop();
                    path.truncate(open_braces.last().copied().unwrap_or(0));
                }
            }
            _ if token.starts_with(char::is_alphabetic) => path.push(token.to_owned()),
            (_, Some(_)) => {}
            (_, None) => break,
        }
    }
    found.extend((!path.is_empty()).then_some(path));
    found
}

/// The child of `parent` that `name` is, or that `parent` takes it from.
fn child_with(name: &str, parent: &[String], sources: &BTreeMap<Module, String>) -> Option<Module> {
    let child = |name: &str| Some([parent, &[name.to_owned()]].concat());
    let is_module = |module: &Module| sources.contains_key(module);
    let uses = sources.get(parent)?.split("use ").skip(1).flat_map(paths_in);
    let mut origins = uses.filter(|path| path.last().is_some_and(|last| last == name));
    let origin = origins.next().and_then(|path| path.into_iter().find(|first| first != "self"));
    child(name).filter(is_module).or(child(&origin.unwrap_or_default()).filter(is_module))
}

/// For each module, the siblings that it or anything inside it imports.
fn imports() -> Imports {
    let sources = sources();
    let start = Regex::new(r"\b(crate|super)::").unwrap();
    let mut imports = Imports::new();
    for (module, source) in &sources {
        // Unit tests may import anything.
        if module.last().is_some_and(|name| name == "tests") {
            continue;
        }
        let source = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for path in start.find_iter(source).flat_map(|at| paths_in(source.split_at(at.start()).1)) {
            let base = if path[0] == "crate" { &[][..] } else { &module[..module.len() - 1] };
            let target = [base, &path[1..]].concat();
            let shared = module.iter().zip(&target).take_while(|(a, b)| a == b).count();
            if let (Some(from), Some(name)) = (module.get(..=shared), target.get(shared))
                && let Some(to) = child_with(name, &module[..shared], &sources)
                && to != from
            {
                imports.entry(from.to_vec()).or_default().insert(to);
            }
        }
    }
    imports
}

#[test]
fn imports_point_down_the_layers() {
    let lib = &sources()[&Module::new()];
    let layer_of = |module: &Module| {
        let declaration = format!("mod {};", module[0]);
        lib.split("\n\n").position(|layer| layer.contains(&declaration)).unwrap()
    };
    let imports = imports();
    assert!(imports[&vec!["agent".to_owned()]].contains(&vec!["store".to_owned()]));
    for (from, targets) in imports.iter().filter(|(from, _)| from.len() == 1) {
        for to in targets {
            assert!(layer_of(from) <= layer_of(to), "{from:?} imports {to:?}, which is above it");
        }
    }
}

#[test]
fn no_module_imports_itself_through_its_siblings() {
    let imports = imports();
    assert!(imports.keys().any(|module| module.len() > 1));
    let reaches_itself = |start: &&Module| {
        let mut reached = BTreeSet::new();
        let mut open = vec![*start];
        while let Some(module) = open.pop() {
            open.extend(imports.get(module).into_iter().flatten().filter(|to| reached.insert(*to)));
        }
        reached.contains(*start)
    };
    let in_circles: Vec<&Module> = imports.keys().filter(reaches_itself).collect();
    assert!(in_circles.is_empty(), "these import each other: {in_circles:?}");
}
