//! Finds what an edit can have changed, from two of the front end's own forms of the program.
//!
//! Neither the lowered C nor the unoptimised PTX is enough alone. The C spells `__int128` as `long long`, and the PTX has no
//! trace of `__restrict__`, of a pragma or of a signed type.

use super::doubt::Doubt;
use super::graph::{Closure, Graph};
use super::lowered;
use crate::runner::Content;
use crate::runner::cache::Key;
use crate::stage::front_end::FrontEnd;
use crate::syntax::ptx::{self, Kind, Linkage, Module};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashMap};

type Fingerprint = [u8; blake3::OUT_LEN];

#[derive(Serialize, Deserialize)]
pub struct Survey {
    /// Of both forms as they stand, with the order of their definitions.
    all: Fingerprint,
    /// What belongs to no one definition, such as a pragma between two.
    common: Fingerprint,
    /// What the PTX defines, by symbol.
    pub symbols: BTreeMap<String, Symbol>,
}

#[derive(Serialize, Deserialize)]
pub struct Symbol {
    pub is_kernel: bool,
    /// Whether it is a function that other files may call.
    pub is_exported: bool,
    /// Whether the compiler may leave it out where nothing in this file needs it.
    pub is_optional: bool,
    /// How many definitions it depends on.
    size: usize,
    /// Of the lowered C alone.
    source: Fingerprint,
    whole: Fingerprint,
}

/// The lowered C's part of a survey. It is there a second earlier, and nearly always names the same kernels.
pub struct LoweredSurvey<'a> {
    common: Fingerprint,
    closures: HashMap<&'a str, Closure<'a>>,
    kernels: Vec<&'a str>,
    /// The writable `static` variables inside functions.
    local_statics: BTreeSet<&'a str>,
    explicit_instances: BTreeSet<&'a str>,
}

/// The kernels that an edit can have changed.
pub struct Affected {
    pub kernels: BTreeSet<String>,
    /// The number of them all.
    pub total: usize,
}

impl<'a> LoweredSurvey<'a> {
    pub fn read(lowered: &'a [u8]) -> Result<Self, Doubt> {
        let statements = lowered::statements(str::from_utf8(lowered).map_err(|_| Doubt::new("it is not UTF-8"))?);
        let mut named = Vec::new();
        let mut nameless = BTreeSet::new();
        let mut kernels = Vec::new();
        let mut local_statics = BTreeSet::new();
        let mut explicit_instances = BTreeSet::new();
        for statement in &statements {
            let Some(name) = statement.name else {
                nameless.insert(format!("{:?}", statement.pieces));
                continue;
            };
            named.push((name, statement.pieces.as_slice()));
            kernels.extend(statement.defines_kernel().then_some(name));
            local_statics.extend(statement.writable_local_static());
            explicit_instances.extend(statement.is_explicit_instance().then_some(name));
        }
        // This one stands before every member function, and does nothing.
        nameless.retain(|statement| !statement.contains(".align 2"));
        let common = Key::new("common").debug(nameless).finish().into();
        let closures = Graph::new(&named, lowered::is_numbered).closures();
        Ok(Self { common, closures, kernels, local_statics, explicit_instances })
    }

    fn fingerprint(&self, name: &str) -> Option<Fingerprint> {
        Some(self.closures.get(name)?.fingerprint.into())
    }

    /// The kernels whose lowered C is not what it was.
    pub fn affected_since(&self, before: &Survey) -> Affected {
        let has_changed =
            |name: &&&str| before.symbols.get(**name).map(|symbol| symbol.source) != self.fingerprint(name);
        let kernels = self.kernels.iter().filter(has_changed).map(|name| name.to_string()).collect();
        Affected { kernels, total: self.kernels.len() }
    }
}

impl Survey {
    /// The survey of the front end's current text, or of an earlier one.
    pub fn of<'t>(front_end: &'t FrontEnd<'_>, text: Content<'t>) -> Result<Self, Doubt> {
        let runner = &front_end.tools.runner;
        let step = front_end.survey_step(text);
        let key = Key::of_this_revision("survey").digest(step.key()).finish();
        if let Some(known) = runner.cache.get_record(key) {
            return Ok(known);
        }
        let generated = front_end.unoptimised(&step)?;
        let read = || Self::read(&generated.declarations.lowered, &generated.ptx);
        let survey = runner.time("fingerprint", &front_end.subject(), read)?;
        runner.cache.put_record(key, &survey);
        Ok(survey)
    }

    pub fn read(lowered: &[u8], unoptimised: &[u8]) -> Result<Self, Doubt> {
        let source = LoweredSurvey::read(lowered)?;
        let Module { definitions, has_lines: false, .. } = Module::parse(unoptimised)? else {
            return Err(Doubt::new("its code records the source's lines"));
        };
        let statements: Vec<_> = definitions.iter().map(|one| (one.name, one.pieces.as_slice())).collect();
        let closures = Graph::new(&statements, ptx::is_numbered).closures();

        let mut symbols = BTreeMap::new();
        let mut sharing_statics = Vec::new();
        for definition in definitions.iter().filter(|one| one.linkage != Linkage::External) {
            let name = definition.name;
            let is_kernel = definition.kind == Kind::Kernel;
            if is_kernel && !source.kernels.contains(&name) {
                return Err(Doubt::new(format!("the lowered C has no kernel `{name}`")));
            }
            if ptx::is_numbered(name) && source.closures.contains_key(name) {
                return Err(Doubt::new(format!("the name `{name}` looks like one of the compiler's own")));
            }
            let closure = &closures[name];
            if closure.names.iter().any(|used| source.local_statics.contains(used)) {
                sharing_statics.push(name);
            }
            let of_source = source.fingerprint(name).unwrap_or_default();
            let symbol = Symbol {
                is_kernel,
                is_exported: definition.kind == Kind::Function && definition.linkage != Linkage::Private,
                is_optional: definition.linkage == Linkage::Weak && !source.explicit_instances.contains(name),
                size: closure.names.len(),
                source: of_source,
                whole: Key::new("symbol").part(of_source).digest(closure.fingerprint).finish().into(),
            };
            symbols.insert(name.to_owned(), symbol);
        }
        let all = Key::new("all").digest(lowered::lowered_digest(lowered)).part(unoptimised).finish().into();
        let mut survey = Self { all, common: source.common, symbols };
        survey.tie(&sharing_statics);
        Ok(survey)
    }

    /// Makes each of these change when one does.
    ///
    /// The host cannot see a `static` inside a function. So the compiler may draw conclusions from all its uses together.
    fn tie(&mut self, names: &[&str]) {
        let fingerprints: BTreeSet<_> = names.iter().map(|name| self.symbols[*name].whole).collect();
        let together = Key::new("tied").debug(fingerprints).finish();
        for (_, symbol) in self.symbols.iter_mut().filter(|(name, _)| names.contains(&name.as_str())) {
            symbol.whole = Key::new("tied").part(symbol.whole).digest(together).finish().into();
        }
    }

    /// Whether `name` is defined as it was before, with all that it depends on.
    pub fn has_same(&self, before: &Self, name: &str) -> bool {
        let whole = |survey: &Self| survey.symbols.get(name).map(|symbol| symbol.whole);
        self.common == before.common && whole(self) == whole(before)
    }

    pub fn kernels(&self) -> impl Iterator<Item = &String> {
        self.symbols.iter().filter(|(_, symbol)| symbol.is_kernel).map(|(name, _)| name)
    }

    pub(super) fn is_same(&self, before: &Self) -> bool {
        self.all == before.all
    }

    pub(super) fn affected_since(&self, before: &Self) -> Affected {
        let kernels = self.kernels().filter(|name| !self.has_same(before, name)).cloned().collect();
        Affected { kernels, total: self.kernels().count() }
    }

    pub fn has_any_change(&self, before: &Self) -> bool {
        self.symbols.keys().any(|name| !ptx::is_numbered(name) && !self.has_same(before, name))
    }

    /// The kernel that should be quickest to compile.
    pub fn smallest_kernel(&self) -> Option<&String> {
        self.kernels().min_by_key(|name| self.symbols[*name].size)
    }
}
