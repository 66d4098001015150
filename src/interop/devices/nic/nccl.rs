//! NCCL's variables, as an environment, a launch script or NCCL's own log gives them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::tos::tos_warning;
use crate::interop::devices::common::words::ParseResult;

/// What NCCL logs between a variable's name and its value.
const LOGGED: &str = "set by environment to";

/// The variables that set a number of the model, each with its largest value.
const NUMBERS: [(&str, i64); 9] = [
    ("NCCL_IB_TC", 255),
    ("NCCL_IB_FIFO_TC", 255),
    ("NCCL_IB_SL", 15),
    ("NCCL_IB_QPS_PER_CONNECTION", 128),
    ("NCCL_IB_SPLIT_DATA_ON_QPS", i64::MAX),
    ("NCCL_IB_RETRY_CNT", 7),
    ("NCCL_IB_TIMEOUT", 31),
    ("NCCL_PXN_DISABLE", i64::MAX),
    ("NCCL_MIN_NCHANNELS", i64::MAX),
];

/// One mention of a variable.
pub(crate) struct NcclVariable {
    /// Its name, with its value where that cannot be a secret.
    pub text: String,
    pub is_modelled: bool,
}

/// The variables that have been read so far.
#[derive(Debug, Default, Clone)]
pub(crate) struct NcclEnvironment {
    /// Each modelled variable's value, which is null if it is not known.
    values: BTreeMap<String, Value>,
    /// The values that NCCL itself logged.
    logged: BTreeMap<String, Value>,
    /// Whether any variable was given a value.
    is_given: bool,
    /// The values that a variable had before its last.
    replaced: BTreeMap<String, Value>,
}

impl NcclEnvironment {
    /// Reads every variable in a line, whatever else the line has.
    pub fn read_line(&mut self, line: &str) -> ParseResult<Vec<NcclVariable>> {
        let is_logged = line.to_ascii_lowercase().contains(LOGGED);
        mentions(line).map(|(name, value)| self.read(name, value, is_logged)).collect()
    }

    fn read(
        &mut self,
        name: String,
        text: Option<&str>,
        is_logged: bool,
    ) -> ParseResult<NcclVariable> {
        let Some(text) = text else { return Ok(NcclVariable { text: name, is_modelled: false }) };
        self.is_given = true;
        let value = parse_value(&name, text)?;
        let is_modelled = value.as_ref().is_some_and(|value| !value.is_null());
        if let Some(value) = value {
            if is_logged
                && let Some(other) = self.logged.insert(name.clone(), value.clone())
                && other != value
            {
                return Err(format!(
                    "the log has {name} as both {other} and {value}; give the lines of one run, on hosts that agree"
                ));
            }
            if let Some(old) = self.values.insert(name.clone(), value.clone())
                && old != value
                && !old.is_null()
            {
                self.replaced.insert(name.clone(), old);
            }
        }
        let is_shown = name.starts_with("NCCL_IB_")
            || ["NCCL_ALGO", "NCCL_PROTO"].contains(&name.as_str())
            || integer(text).is_some();
        let text = if is_shown { format!("{name}={text}") } else { name };
        Ok(NcclVariable { text, is_modelled })
    }

    /// What NCCL logged is what it used, whatever a script said.
    fn get(&self, name: &str) -> Option<&Value> {
        self.logged.get(name).or(self.values.get(name))
    }

    fn number(&self, name: &str) -> Option<u64> {
        self.get(name)?.as_u64()
    }

    /// The ToS byte of data, if `NCCL_IB_TC` gives it.
    pub fn tos(&self) -> Option<u8> {
        self.number("NCCL_IB_TC").map(|byte| byte as u8)
    }

    /// Whether there are variables, and `NCCL_IB_TC` is not among them.
    pub fn leaves_tos_unset(&self) -> bool {
        self.is_given && self.get("NCCL_IB_TC").is_none()
    }

    /// The keys of a collective workload, of which `algorithm` is for an AllReduce alone.
    pub fn workload_keys(&self) -> Value {
        let number = |name| self.number(name);
        without_nulls(json!({
            "dscp": number("NCCL_IB_TC").map(|byte| byte / 4),
            "pcp": number("NCCL_IB_SL").map(|level| level % 8),
            "queue_pairs": number("NCCL_IB_QPS_PER_CONNECTION").map(|count| count.max(1)),
            "split_data_on_qps": number("NCCL_IB_SPLIT_DATA_ON_QPS").map(|flag| flag != 0),
            // With 0, NCCL gives these messages the class of its data.
            "clear_to_send_dscp": number("NCCL_IB_FIFO_TC").filter(|&byte| byte > 0).map(|byte| byte / 4),
            "pxn": number("NCCL_PXN_DISABLE").map(|flag| flag == 0),
            "channels": number("NCCL_MIN_NCHANNELS").filter(|&count| count > 0).map(|count| count.min(64)),
            "algorithm": self.get("NCCL_ALGO"),
        }))
    }

    /// The keys of `nic`.
    pub fn nic_keys(&self) -> Value {
        // 0 means no timeout, and so in effect does one that outlasts the longest run.
        let timeout = self.number("NCCL_IB_TIMEOUT").map(|power| match power {
            1..29 => format!("{}ns", 4096u64 << power),
            _ => "0s".into(),
        });
        without_nulls(json!({ "timeout": timeout, "retries": self.number("NCCL_IB_RETRY_CNT") }))
    }

    /// Sentences on the values that are probably mistakes, or that replaced others.
    pub fn warnings(&self) -> Vec<String> {
        let bytes = ["NCCL_IB_TC", "NCCL_IB_FIFO_TC"]
            .into_iter()
            .filter_map(|name| tos_warning(name, self.number(name)? as u8));
        let replaced = self.replaced.keys().filter_map(|name| {
            let taken = self.get(name).filter(|value| !value.is_null())?;
            Some(format!("{name} is given more than one value, and {taken} is taken"))
        });
        bytes.chain(replaced).collect()
    }
}

fn without_nulls(mut keys: Value) -> Value {
    keys.as_object_mut().into_iter().for_each(|keys| keys.retain(|_, value| !value.is_null()));
    keys
}

/// A modelled variable's value, which is null if the model has nothing like it or a shell would
/// have to work it out. `None` for any other variable.
fn parse_value(name: &str, text: &str) -> ParseResult<Option<Value>> {
    if name == "NCCL_ALGO" {
        let text = text.to_lowercase();
        let algorithm = text.trim_start_matches("allreduce:");
        return Ok(Some(json!(["ring", "tree"].contains(&algorithm).then_some(algorithm))));
    }
    let Some((_, largest)) = NUMBERS.iter().find(|(each, _)| *each == name) else {
        return Ok(None);
    };
    match integer(text) {
        // A negative number or none at all leaves NCCL's default.
        Some(..0) => Ok(None),
        None if text.is_empty() => Ok(None),
        Some(number) if number <= *largest => Ok(Some(number.into())),
        None if text.starts_with(['$', '`', '{', '<']) => Ok(Some(Value::Null)),
        Some(_) => Err(format!("{name} is {text}, which is over {largest}; correct the variable")),
        None => Err(format!("{name} is `{text}`, which is not a number; correct the variable")),
    }
}

/// A number in decimal or in hexadecimal.
pub(super) fn integer(text: &str) -> Option<i64> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => i64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// The name of each variable in a line, in capitals, with its value if the line gives one.
fn mentions(line: &str) -> impl Iterator<Item = (String, Option<&str>)> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    line.split(move |c| !is_in_name(c)).filter_map(move |word| {
        let name = word.to_ascii_uppercase();
        if !name.starts_with("NCCL_") && !name.starts_with("RCCL_") {
            return None;
        }
        let start = word.as_ptr().addr() - line.as_ptr().addr();
        let before = &line[..start];
        let value = value_after(&line[start + word.len()..], before.ends_with("ENV "));
        let is_reference = before.ends_with('$') || before.ends_with("${");
        // Without a value, a word in lower case is more likely a file's name.
        (!is_reference && (value.is_some() || name == word)).then_some((name, value))
    })
}

/// The value in what follows a name: `=4`, `": "4"`, or NCCL's own sentence. In a Dockerfile, a
/// space is enough.
fn value_after(rest: &str, is_dockerfile: bool) -> Option<&str> {
    let rest = rest.trim_start_matches(['"', '\'', ']', ' ', '\t']);
    let is_logged = rest.get(..LOGGED.len()).is_some_and(|text| text.eq_ignore_ascii_case(LOGGED));
    let value = match rest.strip_prefix(['=', ':']) {
        Some(value) => value,
        None if is_logged => &rest[LOGGED.len()..],
        None => is_dockerfile.then_some(rest)?,
    };
    let value = value.trim_start_matches(['"', '\'', ' ', '\t']);
    let value = &value[..value.find(['"', '\'', ' ', '\t', ')', '\\']).unwrap_or(value.len())];
    // In `${NAME:-4}`, the script's own value is the default.
    let default = value.strip_prefix("${").and_then(|inner| inner.split_once(":-"));
    let value =
        default.map_or(value, |(_, default)| default).trim_end_matches([';', '.', ',', '}']);
    // Slurm's `--export` has commas between variables.
    let next = value.find('=').and_then(|sign| value[..sign].rfind([',', ';']));
    Some(match value.split_once([',', ';']) {
        Some((first, _)) if integer(first).is_some() => first,
        _ => &value[..next.unwrap_or(value.len())],
    })
}
