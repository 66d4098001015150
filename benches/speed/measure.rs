//! Whole processes, timed in turn.

use std::error::Error;
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};
use tempfile::TempDir;
use wait4::Wait4;

pub type Outcome<T> = Result<T, Box<dyn Error>>;

pub struct Program {
    pub binary: PathBuf,
    pub words: Vec<String>,
    /// It has the inputs.
    pub folder: TempDir,
}

impl Program {
    /// `words` are a command and its flags.
    pub fn rocelab(scenario: &Value, words: &str) -> Outcome<Self> {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("scenario.json"), scenario.to_string())?;
        let words = words.split(' ').chain(["scenario.json", "--json"]).map(String::from).collect();
        Ok(Self { binary: env!("CARGO_BIN_EXE_rocelab").into(), words, folder })
    }

    pub fn on_one_thread(scenario: &Value) -> Outcome<Self> {
        Self::rocelab(scenario, "run --threads 1")
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(&self.words).current_dir(self.folder.path());
        command
    }

    /// `None` without valgrind.
    pub fn instructions_a_hop(&self) -> Outcome<Option<f64>> {
        let mut command = Command::new("valgrind");
        command.args(["--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=counts"]);
        command.arg(&self.binary).args(&self.words).current_dir(self.folder.path());
        let Ok(cost) = run(command) else { return Ok(None) };
        let counts = std::fs::read_to_string(self.folder.path().join("counts"))?;
        let summary =
            counts.lines().find_map(|line| line.strip_prefix("summary:")).ok_or("no summary")?;
        Ok(Some(summary.trim().parse::<f64>()? / cost.hops()))
    }
}

pub struct Cost {
    /// In seconds.
    pub user: f64,
    pub system: f64,
    pub wall: f64,
    pub megabytes: f64,
    /// What rocelab said beforehand, if it is a long run.
    pub estimate: Option<String>,
    pub printed: String,
}

impl Cost {
    pub fn hops(&self) -> f64 {
        let result: Value = serde_json::from_str(&self.printed).expect("rocelab's result");
        result["totals"]["data_packet_hops"].as_f64().expect("simulated")
    }

    pub fn ns_a_hop(&self) -> f64 {
        self.user * 1e9 / self.hops()
    }
}

/// A process inherits its parent's peak memory, so each is started by a new, small copy of this program.
pub fn run(command: Command) -> Outcome<Cost> {
    let mut timer = Command::new(std::env::current_exe()?);
    timer.arg(TIME).arg(command.get_program()).args(command.get_args());
    let output = timer.current_dir(command.get_current_dir().unwrap_or(".".as_ref())).output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    let (code, [user, system, wall, megabytes]): (Option<i32>, _) =
        serde_json::from_str(said.lines().last().unwrap_or_default())?;
    // A run that is told to stop early has the status 1.
    let is_stopped = command.get_args().any(|word| word.to_string_lossy().starts_with("stop="));
    if code != Some(is_stopped.into()) {
        return Err(format!("{command:?} failed: {said}").into());
    }
    let estimate = said.lines().find(|line| line.starts_with("Estimate")).map(String::from);
    Ok(Cost {
        user,
        system,
        wall,
        megabytes,
        estimate,
        printed: String::from_utf8_lossy(&output.stdout).into(),
    })
}

/// The first argument of that copy.
pub const TIME: &str = "--time";

pub fn time(mut words: impl Iterator<Item = OsString>) -> Outcome<()> {
    let began = Instant::now();
    let ended = Command::new(words.next().ok_or("no program")?).args(words).spawn()?.wait4()?;
    let [user, system, wall] =
        [ended.rusage.utime, ended.rusage.stime, began.elapsed()].map(|time| time.as_secs_f64());
    eprintln!(
        "\n{}",
        json!([ended.status.code(), [user, system, wall, ended.rusage.maxrss as f64 / 1e6]])
    );
    Ok(())
}

/// In each, every program ran once.
pub struct Rounds(Vec<Vec<Cost>>);

impl Rounds {
    /// It makes `most`, or at least 3 and as many as fit in a minute.
    pub fn of(programs: &[&Program], most: usize) -> Outcome<Self> {
        let mut rounds = Vec::new();
        let began = Instant::now();
        while rounds.len() < most && (rounds.len() < 3 || began.elapsed().as_secs() < 60) {
            rounds.push(
                programs.iter().map(|program| run(program.command())).collect::<Outcome<_>>()?,
            );
        }
        Ok(Self(rounds))
    }

    /// A program's estimate, if it made one, beside what it took.
    pub fn estimate(&self, name: &str, program: usize) -> Option<String> {
        let [wall, memory] = [
            self.spread(|round| round[program].wall),
            self.spread(|round| round[program].megabytes),
        ];
        let said = self.0[0][program].estimate.as_ref()?;
        Some(format!("\n{name} took {:.1} s and {:.0} MB. {said}", wall.median, memory.median))
    }

    pub fn spread(&self, figure: impl Fn(&[Cost]) -> f64) -> Spread {
        let mut values = Vec::from_iter(self.0.iter().map(|round| figure(round)));
        values.sort_by(f64::total_cmp);
        let last = values.len() - 1;
        Spread {
            low: values[0],
            median: values[last / 2].midpoint(values[last.div_ceil(2)]),
            high: values[last],
            rounds: values.len(),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Spread {
    pub low: f64,
    pub median: f64,
    pub high: f64,
    pub rounds: usize,
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { low, median, high, .. } = self;
        let places = f.precision().unwrap_or(0);
        write!(f, "{median:.places$} ({low:.places$} to {high:.places$})")
    }
}
