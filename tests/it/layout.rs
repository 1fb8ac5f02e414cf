//! The order of the modules, read from the source.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::Visit;

/// The path of a module or an item, without `crate`.
type Name = Vec<String>;

/// What one file's module declares and mentions. Its unit tests are left out.
#[derive(Default)]
struct Module {
    name: Name,
    children: Vec<String>,
    /// Each `pub use`, by the name that it makes public.
    exports: BTreeMap<String, Name>,
    mentions: Vec<Name>,
}

impl Module {
    /// `None` for a path that does not start inside the crate.
    fn absolute(&self, path: &[String]) -> Option<Name> {
        let first = path.first()?;
        let supers = path.iter().take_while(|segment| *segment == "super").count();
        let mut name = match first.as_str() {
            "crate" => path[1..].to_vec(),
            "super" => [&self.name[..self.name.len() - supers], &path[supers..]].concat(),
            _ if self.children.contains(first) && path.len() > 1 => [&self.name, path].concat(),
            _ => return None,
        };
        name.pop_if(|last| last == "self");
        Some(name)
    }
}

fn flatten(tree: &syn::UseTree, prefix: &[String]) -> Vec<Name> {
    let with = |ident: &syn::Ident| [prefix, &[ident.to_string()]].concat();
    match tree {
        syn::UseTree::Path(path) => flatten(&path.tree, &with(&path.ident)),
        syn::UseTree::Name(name) => vec![with(&name.ident)],
        syn::UseTree::Rename(rename) => vec![with(&rename.ident)],
        syn::UseTree::Glob(_) => vec![prefix.to_vec()],
        syn::UseTree::Group(group) => {
            group.items.iter().flat_map(|item| flatten(item, prefix)).collect()
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if item.ident != "tests" {
            assert!(item.content.is_none(), "{:?} has the inline module {}", self.name, item.ident);
            self.children.push(item.ident.to_string());
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        for path in flatten(&item.tree, &[]) {
            let Some(name) = self.absolute(&path) else { continue };
            if matches!(item.vis, syn::Visibility::Inherited) || !name.starts_with(&self.name) {
                self.mentions.push(name);
            } else {
                self.exports.insert(name.last().unwrap().clone(), name);
            }
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        let segments =
            Vec::from_iter(path.segments.iter().map(|segment| segment.ident.to_string()));
        self.mentions.extend(self.absolute(&segments));
        syn::visit::visit_path(self, path);
    }
}

fn read_modules(name: Name, modules: &mut BTreeMap<Name, Module>) {
    let stem = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(name.join("/"));
    let files = [stem.join("lib.rs"), stem.join("mod.rs"), stem.with_extension("rs")];
    let text = files.iter().find_map(|file| std::fs::read_to_string(file).ok()).unwrap();
    assert!(text.starts_with("//!"), "{name:?} does not begin by saying what it does");

    let mut module = Module { name: name.clone(), ..Module::default() };
    module.visit_file(&syn::parse_file(&text).unwrap());
    for child in &module.children {
        read_modules([&name[..], std::slice::from_ref(child)].concat(), modules);
    }
    modules.insert(name, module);
}

/// The module that defines `name`, after following every `pub use`.
fn definer(name: &[String], modules: &BTreeMap<Name, Module>) -> Name {
    let length = (0..=name.len()).rfind(|length| modules.contains_key(&name[..*length])).unwrap();
    let module = &modules[&name[..length]];
    match name.get(length).and_then(|item| module.exports.get(item)) {
        Some(source) => definer(source, modules),
        None => module.name.clone(),
    }
}

/// For each file's module, the other files that it uses.
fn imports() -> BTreeMap<Name, BTreeSet<Name>> {
    let mut modules = BTreeMap::new();
    read_modules(Vec::new(), &mut modules);
    let used_by = |module: &Module| {
        let used = module.mentions.iter().map(|name| definer(name, &modules));
        used.filter(|used| *used != module.name).collect()
    };
    modules.values().map(|module| (module.name.clone(), used_by(module))).collect()
}

#[test]
fn a_module_imports_only_from_the_rows_below_its_own_in_lib_rs() {
    let rows =
        include_str!("../../src/lib.rs").lines().filter_map(|line| line.strip_prefix("//! | [`"));
    let rows = Vec::from_iter(rows.map(|row| format!("`{}", row.split('|').next().unwrap())));
    let row_of = |module: &str| {
        let row = rows.iter().position(|row| row.contains(&format!("`{module}`")));
        row.unwrap_or_else(|| panic!("{module} is not in the table"))
    };

    let mut checked = 0;
    for (user, used) in imports() {
        for used in used.iter().filter(|used| used[0] != user[0]) {
            assert!(row_of(&user[0]) < row_of(&used[0]), "{user:?} imports {used:?}");
            checked += 1;
        }
    }
    assert!(checked > 300);
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    // A file that imports nothing, or that nothing imports, is on no circle. Remove those until none is left.
    let mut left = imports();
    loop {
        let files = BTreeSet::from_iter(left.keys().cloned());
        let imported = BTreeSet::from_iter(left.values().flatten().cloned());
        left.retain(|file, used| {
            used.retain(|other| files.contains(other));
            imported.contains(file) && !used.is_empty()
        });
        if left.len() == files.len() {
            break;
        }
    }
    let describe = |(file, used): (&Name, &BTreeSet<Name>)| {
        format!(
            "{} imports {:?}\n",
            file.join("::"),
            Vec::from_iter(used.iter().map(|it| it.join("::")))
        )
    };
    assert!(left.is_empty(), "{}", String::from_iter(left.iter().map(describe)));
}
