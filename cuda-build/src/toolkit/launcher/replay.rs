//! Runs the commands of one step of nvcc, with its compilers behind the compiler cache.

use super::commands::{Compile, Compiler, DryRun};
use super::farm::Farm;
use crate::base::env;
use crate::base::error::Result;
use crate::runner::cache::Key;
use crate::runner::{Machine, Served, Workspace};
use crate::toolkit::command::TEMP_VARIABLES;
use crate::toolkit::opened::Toolkit;
use crate::toolkit::portable::Root;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{Command, Output};

/// sccache adds this variable to its keys.
const KEY_VARIABLE: &str = "SCCACHE_C_CUSTOM_CACHE_BUSTER";
/// The option with which the assembler lists the files that it has read. Its value is the list's file.
const LIST_OPTION: &str = "-Wa,--MD,";

pub struct Replay<'a> {
    pub launcher: &'a Path,
    pub farm: Option<&'a Farm>,
    pub toolkit: &'a Toolkit,
    pub folder: &'a Workspace,
    pub dry_run: DryRun,
    /// The changes to the environment that nvcc itself would have had.
    pub environment: Vec<(OsString, Option<OsString>)>,
    /// It is told why the farm has sent a compile back.
    pub on_return: &'a dyn Fn(&str),
}

impl Replay<'_> {
    /// What nvcc would have given: the messages of all the commands, and the status of the last that ran.
    pub fn run(&self, machine: &mut Machine<'_>) -> Result<Output> {
        let mut all =
            Output { status: Default::default(), stdout: Vec::new(), stderr: self.dry_run.log.clone().into() };
        for line in &self.dry_run.lines {
            let Output { status, stdout, stderr } = match self.dry_run.compile_in(line) {
                Some(compile) => self.launch(compile, machine)?,
                None => machine.run(self.command("/bin/sh").args(["-c", line]))?,
            };
            all.stdout.extend(stdout);
            all.stderr.extend(stderr);
            if !status.success() {
                return Ok(Output { status, ..all });
            }
        }
        Ok(all)
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command.envs(self.dry_run.variables.iter().cloned()).current_dir(self.folder.path());
        command
    }

    /// sccache's key covers the arguments and the input, so those get nothing that differs between machines.
    fn launch(&self, mut compile: Compile, machine: &mut Machine<'_>) -> Result<Output> {
        let root = Root::of(self.toolkit);
        let input = self.write_portable_input(&compile, &root)?;
        let scratch = [self.folder.path().canonicalize().unwrap_or_default(), self.folder.path().to_owned()];
        for arg in &mut compile.args {
            *arg = scratch.iter().fold(arg.clone(), |arg, folder| arg.replace(&*folder.to_string_lossy(), ""));
            if compile.compiler == Compiler::Host {
                *arg = root.hide(arg);
            }
        }
        compile.args[compile.input] = input.clone();
        // sccache keeps no such file, but it does keep what is printed.
        let list = compile.args.iter_mut().find(|arg| arg.starts_with(LIST_OPTION));
        let list =
            list.map(|arg| std::mem::replace(arg, format!("{LIST_OPTION}/dev/stdout")).split_off(LIST_OPTION.len()));

        // Otherwise the list would have the compiler's temporary file, which is not in our folder here.
        compile.args.extend(list.as_ref().map(|_| "-pipe".to_owned()));
        let mut output = self.ask(&mut self.client(&compile), &input, machine)?;
        output.stderr = root.restore(&String::from_utf8_lossy(&output.stderr)).into();
        if let Some(list) = list {
            self.folder.write(&list, &std::mem::take(&mut output.stdout))?;
        }
        for name in compile.c_outputs() {
            if let Ok(text) = self.folder.read(name) {
                self.folder.write(name, &root.restore_in_markers(&text))?;
            }
        }
        Ok(output)
    }

    /// It gives the name of the copy, by which sccache knows which argument is the input.
    fn write_portable_input(&self, compile: &Compile, root: &Root) -> Result<String> {
        let original = &compile.args[compile.input];
        let name = match compile.compiler {
            Compiler::Ptxas => return Ok(original.clone()),
            Compiler::Cicc => "portable.cpp1.ii".to_owned(),
            Compiler::Cudafe => format!("portable.{original}"),
            Compiler::Host if original.ends_with(".c") => "portable.i".to_owned(),
            Compiler::Host => "portable.ii".to_owned(),
        };
        self.folder.write(&name, &root.hide_in_markers(&self.folder.read(original)?)).map(|()| name)
    }

    fn client(&self, compile: &Compile) -> Command {
        let mut key = Key::lasting("launched").part(&self.toolkit.unseen_id).debug(env::unwatched(KEY_VARIABLE));
        if compile.compiler == Compiler::Host {
            key = key.part(Root::of(self.toolkit).hide(&self.toolkit.host_commands));
        }
        let mut client = self.command(self.launcher);
        client.arg(&compile.program).args(&compile.args).env(KEY_VARIABLE, key.finish().to_string());
        // It would look for the headers that the line markers name.
        client.env("SCCACHE_DIRECT", "false");
        // It may start a server that outlives the folder, and it refuses to run where rustc is to be incremental.
        for name in TEMP_VARIABLES.into_iter().chain(["CARGO_INCREMENTAL", "CARGO_BUILD_INCREMENTAL"]) {
            client.env_remove(name);
        }
        client
    }

    fn ask(&self, client: &mut Command, input: &str, machine: &mut Machine<'_>) -> Result<Output> {
        let mut slot = self.farm.map(|farm| {
            machine.release();
            farm.wait_for_slot()
        });
        if slot.is_some() { machine.start() } else { machine.claim() }?;

        let is_it = |args: &[&str]| args.iter().any(|arg| arg.ends_with(input));
        let mut has_run_here = false;
        let output = Served { folder: self.folder.path(), is_it: &is_it }.run(client, machine, &mut |after| {
            has_run_here = true;
            slot.as_mut().and_then(|slot| slot.come_back(after)).inspect(|why| (self.on_return)(why));
        })?;
        if !has_run_here {
            machine.note_done_by(if self.farm.is_some() { "cache or farm" } else { "cache" });
        }
        Ok(output)
    }
}
