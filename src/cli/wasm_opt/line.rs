//! Takes wasm-opt's command line apart.

use anyhow::{Context, Result, bail};

/// The options, as of Binaryen 132, that take a value. The first of each pair is the one used below.
const WITH_VALUE: [[&str; 2]; 15] = [
    ["--output", "-o"],
    ["--pass-arg", "-pa"],
    ["--input-source-map", "-ism"],
    ["--output-source-map", "-osm"],
    ["--output-source-map-url", "-osu"],
    ["--optimize-level", "-ol"],
    ["--shrink-level", "-s"],
    ["--skip-pass", "-sp"],
    ["--always-inline-max-function-size", "-aimfs"],
    ["--flexible-inline-max-function-size", "-fimfs"],
    ["--one-caller-inline-max-function-size", "-ocimfs"],
    ["--inline-max-combined-binary-size", "-imcbs"],
    ["--partial-inlining-ifs", "-pii"],
    ["--extra-fuzz-command", "-efc"],
    ["--initial-fuzz", "-if"],
];

/// The flags that say how passes run, rather than being one.
const SETTINGS: &str = "--converge -c --inline-functions-with-loops -ifwl --ignore-implicit-traps -iit \
    --traps-never-happen -tnh --low-memory-unused -lmu --fast-math -ffm --zero-filled-memory -uim \
    --mvp-features -mvp --all-features -all --detect-features --quiet -q --emit-module-names \
    --no-validation -n --closed-world -cw --preserve-type-order --generate-stack-ir --optimize-stack-ir \
    --no-stack-ir";

/// These act on the final module, wherever they stand.
const FINAL: &str = "--emit-text -S --emit-exnref --experimental-new-eh --print-stack-ir";

#[derive(Default)]
pub struct Line {
    pub input: String,
    pub output: Option<String>,
    pub input_map: Option<String>,
    pub output_map: Option<String>,
    pub output_map_url: Option<String>,
    pub keeps_names: bool,
    /// For every run of the real wasm-opt.
    pub settings: Vec<String>,
    /// The passes before `--asyncify`, and after it.
    pub passes: [Vec<String>; 2],
    /// The `asyncify-` pass arguments, without that prefix, and their values.
    pub arguments: Vec<(String, String)>,
}

impl Line {
    pub fn parse(words: &[String]) -> Result<Line> {
        let is_in = |list: &str, word: &str| list.split_whitespace().any(|listed| listed == word);
        let mut line = Line::default();
        let (mut input, mut side, mut last) = (None, 0, Vec::new());
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let (name, attached) =
                word.split_once('=').map_or((word.as_str(), None), |(name, value)| (name, Some(value)));
            if let Some(&[option, _]) = WITH_VALUE.iter().find(|names| names.contains(&name)) {
                let value = attached.or_else(|| words.next().map(String::as_str));
                line.option(option, value.with_context(|| format!("{name} needs a value"))?);
                continue;
            }
            match word.as_str() {
                "--asyncify" if side == 1 => bail!("--asyncify is given twice"),
                "--asyncify" => side = 1,
                "-g" | "--debuginfo" => line.keeps_names = true,
                _ if is_in(FINAL, word) => last.push(word.clone()),
                _ if is_in(SETTINGS, word)
                    || word.starts_with("--enable-")
                    || word.starts_with("--disable-") =>
                {
                    line.settings.push(word.clone());
                }
                _ if word.starts_with('-') && word != "-" => line.passes[side].push(word.clone()),
                _ if input.replace(word.clone()).is_some() => bail!("there is more than one input: {word}"),
                _ => {}
            }
        }
        line.passes[1].append(&mut last);
        Ok(Line { input: input.context("there is no input")?, ..line })
    }

    fn option(&mut self, option: &str, value: &str) {
        match (option, value.strip_prefix("asyncify-")) {
            ("--pass-arg", Some(argument)) => {
                let (name, value) = argument.split_once('@').unwrap_or((argument, ""));
                self.arguments.push((name.into(), value.into()));
            }
            ("--output", _) => self.output = Some(value.into()),
            ("--input-source-map", _) => self.input_map = Some(value.into()),
            ("--output-source-map", _) => self.output_map = Some(value.into()),
            ("--output-source-map-url", _) => self.output_map_url = Some(value.into()),
            _ => self.settings.push(format!("{option}={value}")),
        }
    }
}
