//! Python values to JSON and back. Nothing is rounded or guessed: what JSON cannot hold is an error.

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use serde_json::{Map, Number, Value};

/// Past every limit of the library's, and it ends a value that holds itself.
const DEEPEST: usize = 128;

pub(crate) fn from_python(value: &Bound<'_, PyAny>) -> PyResult<Value> {
    convert(value, 0)
}

fn convert(value: &Bound<'_, PyAny>, depth: usize) -> PyResult<Value> {
    if depth > DEEPEST {
        return Err(PyValueError::new_err("it is nested too deeply, or holds itself"));
    }
    if let Ok(text) = value.cast::<PyString>() {
        return Ok(text.to_str()?.into());
    }
    // A `bool` is also an `int`, so it comes first.
    if let Ok(flag) = value.cast::<PyBool>() {
        return Ok(flag.is_true().into());
    }
    if value.is_instance_of::<PyInt>() {
        let signed = value.extract::<i64>().map(Value::from);
        let either = signed.or_else(|_| value.extract::<u64>().map(Value::from));
        return either.map_err(|_| PyValueError::new_err("an integer does not fit in 64 bits"));
    }
    if let Ok(number) = value.cast::<PyFloat>() {
        let finite = Number::from_f64(number.value()).map(Value::Number);
        return finite.ok_or_else(|| PyValueError::new_err("NaN and infinity are not JSON"));
    }
    if value.is_none() {
        return Ok(Value::Null);
    }
    if let Ok(members) = value.cast::<PyDict>() {
        return object(members, depth);
    }
    if let Ok(items) = value.cast::<PyList>() {
        return items.iter().map(|item| convert(&item, depth + 1)).collect();
    }
    if let Ok(items) = value.cast::<PyTuple>() {
        return items.iter().map(|item| convert(&item, depth + 1)).collect();
    }
    static PLAIN: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    convert(&PLAIN.import(value.py(), "capcard._json", "plain")?.call1((value,))?, depth + 1)
}

fn object(members: &Bound<'_, PyDict>, depth: usize) -> PyResult<Value> {
    let mut object = Map::new();
    // A copy, since converting a member may run Python code that changes the original.
    for (key, member) in members.copy()? {
        let key = key.cast::<PyString>().map_err(|_| PyTypeError::new_err("a key is not a str"))?;
        if object.insert(key.to_str()?.to_owned(), convert(&member, depth + 1)?).is_some() {
            return Err(PyValueError::new_err("two keys are spelt the same"));
        }
    }
    Ok(Value::Object(object))
}

pub(crate) fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Null => Ok(py.None().into_bound(py)),
        Value::Bool(flag) => flag.into_bound_py_any(py),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(whole), _) => whole.into_bound_py_any(py),
            (_, Some(whole)) => whole.into_bound_py_any(py),
            _ => number.as_f64().into_bound_py_any(py),
        },
        Value::String(text) => text.into_bound_py_any(py),
        Value::Array(items) => {
            let list = PyList::empty(py);
            for item in items {
                list.append(to_python(py, item)?)?;
            }
            Ok(list.into_any())
        }
        Value::Object(members) => {
            let dict = PyDict::new(py);
            for (key, member) in members {
                dict.set_item(key, to_python(py, member)?)?;
            }
            Ok(dict.into_any())
        }
    }
}

/// A JSON value as an argument or a result of a Python function.
pub(crate) struct Json(pub(crate) Value);

impl FromPyObject<'_, '_> for Json {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        from_python(&value).map(Self)
    }
}

impl<'py> IntoPyObject<'py> for Json {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        to_python(py, &self.0)
    }
}
