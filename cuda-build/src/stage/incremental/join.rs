//! Makes one PTX module of the last build's and of one that has only the changed kernels.
//!
//! Some definitions must be there exactly once and under their own name: the kernels, the user's variables, and the functions
//! that are exported or whose address is taken. Each comes from the new module if it has changed, and otherwise from the old.
//!
//! All else is *private* to its module. The compiler may have fitted such a function to the callers that it saw, so each
//! module's code keeps calling its own copy, under another name if need be.

use crate::stage::edit::{Doubt, Survey};
use crate::syntax::Piece;
use crate::syntax::ptx::{Definition, Kind, Linkage, Module, is_numbered};
use cuda_image::__private::demangle;
use std::collections::{HashMap, HashSet};

/// A module, with the survey of the text that it was made from.
#[derive(Clone, Copy)]
pub struct Surveyed<'m, 'a> {
    pub module: &'m Module<'a>,
    pub survey: &'m Survey,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Age {
    Old,
    New,
}

/// A definition of one of the two modules.
#[derive(Clone, Copy)]
struct Found<'m, 'a> {
    age: Age,
    definition: &'m Definition<'a>,
}

/// One of the two modules, indexed.
struct Side<'m, 'a> {
    age: Age,
    survey: &'m Survey,
    definitions: HashMap<&'a str, &'m Definition<'a>>,
    addressed: HashSet<&'a str>,
}

struct Joiner<'m, 'a> {
    old: Side<'m, 'a>,
    new: Side<'m, 'a>,
    /// What goes into the result, each after what it refers to.
    taken: Vec<Found<'m, 'a>>,
    /// The name that each definition has there.
    names: HashMap<(Age, &'a str), String>,
    /// Which definition has each of those names.
    owners: HashMap<String, Found<'m, 'a>>,
}

pub fn join(old: Surveyed<'_, '_>, new: Surveyed<'_, '_>) -> Result<String, Doubt> {
    if old.module.header != new.module.header {
        return Err(Doubt::new("the PTX's header has changed"));
    }
    let mut joiner = Joiner {
        old: Side::new(Age::Old, old),
        new: Side::new(Age::New, new),
        taken: Vec::new(),
        names: HashMap::new(),
        owners: HashMap::new(),
    };
    let roots = joiner.roots()?;
    for root in &roots {
        joiner.owners.insert(root.definition.name.to_owned(), *root);
    }
    let mut visited = HashSet::new();
    for root in roots {
        joiner.take(root, &mut visited)?;
    }
    let renamed = |&Found { age, definition }| {
        definition.renamed(|name| joiner.names.get(&(age, name)).map_or(name, String::as_str))
    };
    Ok(Module { definitions: joiner.taken.iter().map(renamed).collect(), ..*new.module }.to_text())
}

impl<'m, 'a> Side<'m, 'a> {
    fn new(age: Age, Surveyed { module, survey }: Surveyed<'m, 'a>) -> Self {
        let definitions = module.definitions.iter().map(|definition| (definition.name, definition)).collect();
        let addressed = module.definitions.iter().flat_map(|definition| &definition.addressed).copied().collect();
        Self { age, survey, definitions, addressed }
    }

    fn is_private(&self, definition: &Definition<'_>) -> bool {
        let is_users = !is_numbered(definition.name) && self.survey.symbols.contains_key(definition.name);
        match (definition.linkage, definition.kind) {
            // All the arrays of dynamic shared memory are the same memory, whatever they are called.
            (Linkage::External | Linkage::Private, Kind::SharedVariable) => true,
            (Linkage::Private, Kind::Function) => !is_users || !self.addressed.contains(definition.name),
            (Linkage::Private, Kind::Variable) => !is_users,
            _ => false,
        }
    }

    /// The definition of `name`, if the module has one that another's code may use.
    fn public(&self, name: &str) -> Option<Found<'m, 'a>> {
        let definition = *self.definitions.get(name)?;
        let is_public = definition.linkage != Linkage::External && !self.is_private(definition);
        is_public.then_some(Found { age: self.age, definition })
    }
}

impl<'m, 'a> Joiner<'m, 'a> {
    fn side(&self, age: Age) -> &Side<'m, 'a> {
        match age {
            Age::Old => &self.old,
            Age::New => &self.new,
        }
    }

    /// The definitions that are there exactly once.
    fn roots(&self) -> Result<Vec<Found<'m, 'a>>, Doubt> {
        let mut roots = Vec::new();
        for (name, symbol) in &self.new.survey.symbols {
            let is_same = self.new.survey.has_same(self.old.survey, name);
            let old = self.old.public(name);
            let root = old.filter(|_| is_same).or(self.new.public(name));
            let was_left_out = old.is_none() && self.old.survey.symbols.contains_key(name);
            let is_needed = symbol.is_kernel || (symbol.is_exported && !(symbol.is_optional && was_left_out));
            match root {
                Some(root) if root.definition.kind == Kind::Function && self.uses_shared_memory(root) => {
                    // Its callers may come from the other module, and have their own copy of that memory.
                    let name = demangle(name).name;
                    return Err(Doubt::new(format!("`{name}` uses shared memory, and may be called from anywhere")));
                }
                Some(root) => roots.push(root),
                None if is_needed => return Err(cannot_be_selected(name)),
                None => {}
            }
        }
        Ok(roots)
    }

    fn uses_shared_memory(&self, start: Found<'m, 'a>) -> bool {
        let side = self.side(start.age);
        let mut seen = HashSet::new();
        let mut left = vec![start.definition];
        while let Some(definition) = left.pop() {
            let is_static_array = definition.kind == Kind::SharedVariable && definition.linkage == Linkage::Private;
            if definition.has_shared_memory || is_static_array {
                return true;
            }
            let used = definition.names().filter_map(|name| side.definitions.get(name).copied());
            left.extend(used.filter(|used| side.is_private(used) && seen.insert(used.name)));
        }
        false
    }

    /// Adds a definition that has its name, after all that it refers to.
    fn take(&mut self, start: Found<'m, 'a>, visited: &mut HashSet<(Age, &'a str)>) -> Result<(), Doubt> {
        if !visited.insert((start.age, start.definition.name)) {
            return Ok(());
        }
        let mut stack = vec![(start, start.definition.names())];
        while let Some((user, names)) = stack.last_mut() {
            let Some(name) = names.next() else {
                self.taken.push(*user);
                stack.pop();
                continue;
            };
            let age = user.age;
            let Some(&definition) = self.side(age).definitions.get(name) else { continue };
            let used = self.resolve(Found { age, definition })?;
            if visited.insert((used.age, used.definition.name)) {
                stack.push((used, used.definition.names()));
            }
        }
        Ok(())
    }

    /// The definition that stands for `found` in the result. It gives that a name, if it has none yet.
    fn resolve(&mut self, found: Found<'m, 'a>) -> Result<Found<'m, 'a>, Doubt> {
        let Found { age, definition } = found;
        let name = definition.name;
        if let Some(given) = self.names.get(&(age, name)) {
            return Ok(self.owners[given]);
        }
        let owner = self.owners.get(name).copied();
        let is_equal = owner.is_some_and(|owner| has_same_words(owner.definition, definition));
        let given = if self.side(age).is_private(definition) {
            let stands_alone = definition.kind != Kind::Function && definition.addressed.is_empty();
            if is_equal && stands_alone { name.to_owned() } else { self.free_name(name) }
        } else {
            let is_defined_here = self.new.survey.symbols.contains_key(name);
            let is_resolved = match owner {
                Some(owner) if is_defined_here => !self.side(owner.age).is_private(owner.definition),
                Some(_) => is_equal,
                None => !is_defined_here && definition.linkage == Linkage::External,
            };
            if !is_resolved {
                return Err(cannot_be_selected(name));
            }
            name.to_owned()
        };
        self.names.insert((age, name), given.clone());
        Ok(*self.owners.entry(given).or_insert(found))
    }

    fn free_name(&self, name: &str) -> String {
        let others = (1..).map(|number| format!("{name}${number}"));
        let mut candidates = std::iter::once(name.to_owned()).chain(others);
        candidates.find(|candidate| !self.owners.contains_key(candidate)).expect("there is no end to the candidates")
    }
}

fn has_same_words(one: &Definition<'_>, other: &Definition<'_>) -> bool {
    fn words<'a>(definition: &Definition<'a>) -> impl Iterator<Item = &'a str> {
        definition.pieces.iter().flat_map(|&(Piece::Text(text) | Piece::Name(text))| text.split_ascii_whitespace())
    }
    words(one).eq(words(other))
}

fn cannot_be_selected(name: &str) -> Doubt {
    let name = demangle(name).name;
    Doubt::new(format!("`{name}` is needed, and the compiler does not give it with the changed kernels"))
}
