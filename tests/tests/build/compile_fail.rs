//! Checks that each mistake is a compile error at its token, and that its twin compiles.

use crate::project::Project;
use serde_json::Value;

pub struct Case {
    /// `«wrong|right»` marks the token.
    pub program: String,
    /// What the errors must say.
    pub parts: &'static [&'static str],
}

pub fn check(project: &Project, cases: &[Case]) {
    let mut tokens = Vec::new();
    for (index, Case { program, .. }) in cases.iter().enumerate() {
        let [before, wrong, right, after] = program.split(['«', '|', '»']).collect::<Vec<_>>()[..] else {
            panic!("{program}")
        };
        project.write(format!("src/bin/wrong{index}.rs"), [before, wrong, after].concat());
        project.write(format!("src/bin/right{index}.rs"), [before, right, after].concat());
        tokens.push(before.len() as u64..=(before.len() + wrong.len()) as u64);
    }
    let output = project.expect("check --bins --keep-going --message-format=json", false);
    let reports: Vec<Value> = output.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let mut failures = Vec::new();
    for (index, Case { program, parts }) in cases.iter().enumerate() {
        let case = program.lines().last().unwrap();
        let about = |name: String| reports.iter().filter(move |report| report["target"]["name"] == name);
        let twin: Vec<_> = about(format!("right{index}")).collect();
        if !matches!(twin[..], [report] if report["reason"] == "compiler-artifact") {
            failures.push(format!("the twin of {case} fails:\n{}", twin[0]["message"]["rendered"].as_str().unwrap()));
        }

        let errors: Vec<_> =
            about(format!("wrong{index}")).map(|report| &report["message"]).filter(|m| m["level"] == "error").collect();
        let text: String = errors.iter().map(|error| error["rendered"].as_str().unwrap()).collect();
        if let Some(part) = parts.iter().find(|part| !text.contains(**part)) {
            failures.push(format!("the errors of {case} lack {part:?}:\n{text}"));
        }
        for span in
            errors.iter().flat_map(|error| error["spans"].as_array().unwrap()).filter(|span| span["is_primary"] == true)
        {
            // An assertion's own span is in the standard library.
            let span = std::iter::successors(Some(span), |span| span["expansion"].get("span"))
                .find(|span| span["file_name"].as_str().unwrap().starts_with("src/"));
            let is_inside = |key: &str| span.is_some_and(|span| tokens[index].contains(&span[key].as_u64().unwrap()));
            if !is_inside("byte_start") || !is_inside("byte_end") {
                failures.push(format!("{case} is reported elsewhere:\n{text}"));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
