//! One run of a program, described as data: its arguments, the files that it reads, and the files that it writes.
//!
//! The cache key of every step is made from that description, in [`Step::key`] and nowhere else.

use super::cache::{Digest, Key};
use super::machine::Machine;
use super::memory::Appetite;
use super::scratch::Workspace;
use crate::base::error::{Error, Result};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Output;
use std::rc::Rc;

/// What the runner needs to know of a program.
pub trait Program {
    /// A text that changes whenever the program could give another result.
    fn identity(&self) -> String;

    /// Runs it for a step whose inputs are in `folder`. That it fails is no error here.
    fn run(&self, step: &Step<'_>, folder: &Workspace, machine: &mut Machine<'_>) -> Result<Output>;

    /// The errors in its output, fit for the user.
    fn errors(&self, output: &str, aliases: &[Alias]) -> String;

    /// All of its output, fit for the user.
    fn readable(&self, output: &str, aliases: &[Alias]) -> String;
}

/// A plain name that a program is given in place of one of the user's paths.
#[derive(Clone)]
pub struct Alias {
    pub plain: String,
    pub real: String,
}

/// What a step works on, for messages and the trace.
#[derive(Clone)]
pub struct Subject {
    label: String,
    /// The label without its target.
    pub(super) file: String,
    pub aliases: Vec<Alias>,
}

impl Subject {
    pub fn new(label: &str) -> Self {
        Self { label: label.to_owned(), file: label.to_owned(), aliases: Vec::new() }
    }

    /// The same file or bundle, as it is built for one target.
    pub fn for_target(self, target: impl std::fmt::Display) -> Self {
        Self { label: format!("{} for {target}", self.label), ..self }
    }

    pub fn with_aliases(self, aliases: Vec<Alias>) -> Self {
        Self { aliases, ..self }
    }
}

impl std::fmt::Display for Subject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.label)
    }
}

/// A file that is put in a step's folder before it runs.
#[derive(Clone)]
pub struct InputFile<'a> {
    pub name: String,
    pub content: Content<'a>,
}

#[derive(Clone)]
pub enum Content<'a> {
    Bytes(Cow<'a, [u8]>),
    /// Bytes that take time to make, and so are made only if the cache lacks the step's result.
    Deferred {
        digest: Digest,
        make: Rc<dyn Fn() -> Result<Cow<'a, [u8]>> + 'a>,
    },
    /// A link to a file or folder. The key does not cover what is there; see [`Step::depending_on`].
    Link(PathBuf),
}

impl<'a> Content<'a> {
    pub fn bytes(bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        Self::Bytes(bytes.into())
    }

    /// Puts it in `folder` under `name`, and gives the number of bytes that it wrote.
    pub fn place(&self, folder: &Workspace, name: &str) -> Result<u64> {
        let write = |bytes: &[u8]| folder.write(name, bytes).map(|()| bytes.len() as u64);
        match self {
            Self::Bytes(bytes) => write(bytes),
            Self::Deferred { make, .. } => write(&make()?),
            Self::Link(target) => folder.link(name, target).map(|()| 0),
        }
    }
}

/// How a step is told its number of threads.
#[derive(Clone, Copy)]
pub struct Threads {
    /// The start of the argument, such as `--threads=`.
    pub option: &'static str,
    pub count: usize,
}

impl Threads {
    pub fn argument(self) -> String {
        format!("{}{}", self.option, self.count)
    }
}

#[derive(Clone)]
pub struct Step<'a> {
    /// A verb, for messages and the trace.
    pub action: &'static str,
    pub subject: Subject,
    pub program: Rc<dyn Program + 'a>,
    pub args: Vec<String>,
    pub inputs: Vec<InputFile<'a>>,
    /// The names of the files to collect.
    pub outputs: Vec<&'static str>,
    pub threads: Option<Threads>,

    /// What its folder is in, where two runs must have the same one.
    pub parent_folder: Option<&'a Workspace>,
    /// Whether standard output is its result, and so holds no messages.
    pub prints_result: bool,
    pub appetite: Appetite,
    /// The digests of what it reads beside its input files.
    dependencies: Vec<Digest>,
}

impl<'a> Step<'a> {
    pub fn new(program: Rc<dyn Program + 'a>, action: &'static str, subject: Subject) -> Self {
        Self {
            action,
            subject,
            program,
            args: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            threads: None,
            parent_folder: None,

            prints_result: false,
            appetite: Appetite::default(),
            dependencies: Vec::new(),
        }
    }

    pub fn args(mut self, args: impl IntoIterator<Item: Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn input(mut self, name: &str, content: Content<'a>) -> Self {
        self.inputs.push(InputFile { name: name.to_owned(), content });
        self
    }

    pub fn inputs(mut self, inputs: impl IntoIterator<Item = InputFile<'a>>) -> Self {
        self.inputs.extend(inputs);
        self
    }

    pub fn outputs(mut self, names: impl IntoIterator<Item = &'static str>) -> Self {
        self.outputs.extend(names);
        self
    }

    /// Makes the key cover something that the program reads through a link, or outside its folder.
    pub fn depending_on(mut self, digests: impl IntoIterator<Item = Digest>) -> Self {
        self.dependencies.extend(digests);
        self
    }

    /// Passes `option` with `count` after it. The result must be the same for every count.
    pub fn on_threads(mut self, option: &'static str, count: usize) -> Self {
        self.threads = Some(Threads { option, count });
        self
    }

    pub fn with_appetite(mut self, appetite: Appetite) -> Self {
        self.appetite = appetite;
        self
    }

    /// What it is called in messages and the trace, and from one build to the next.
    pub fn title(&self) -> String {
        format!("{} {}", self.action, self.subject)
    }

    /// A key for the command alone, whatever its inputs hold.
    pub fn command_key(&self) -> Digest {
        let thread_option = self.threads.map(|threads| threads.option);
        Key::new("command")
            .part(self.program.identity())
            .debug(&self.args)
            .debug(&self.outputs)
            .debug(thread_option)
            .finish()
    }

    /// The key of its result in the cache.
    pub fn key(&self) -> Digest {
        let mut key = Key::new("step").digest(self.command_key());
        for InputFile { name, content } in &self.inputs {
            key = match content {
                Content::Bytes(bytes) => key.part(name).digest(blake3::hash(bytes)),
                Content::Deferred { digest, .. } => key.part(name).digest(*digest),
                Content::Link(_) => key.part(name),
            };
        }
        for dependency in &self.dependencies {
            key = key.digest(*dependency);
        }
        key.finish()
    }
}

/// What a step produced.
pub struct Outputs {
    pub files: BTreeMap<String, Vec<u8>>,
    /// The program's messages. They have the plain names, so they are the same in every checkout.
    pub log: String,
}

impl Outputs {
    /// Takes out one of the files that the step names as its outputs.
    pub fn take(&mut self, name: &str) -> Result<Vec<u8>> {
        self.files.remove(name).ok_or_else(|| Error::new(format!("a cached step has no {name}; clean the cache")))
    }
}
