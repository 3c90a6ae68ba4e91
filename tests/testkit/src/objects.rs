//! Reading and writing objects as JSON. Each helper panics with the API server's message if it is refused.
//!
//! An existing object is named by any JSON that has its `apiVersion`, `kind` and `metadata`; see [`named`].

use std::{
    fs,
    io::{BufRead, BufReader},
    path::Path,
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use reqwest::{Method, header::CONTENT_TYPE};
use serde_json::{Value, json};

use crate::{ApiServer, api_server::ADMIN_TOKEN, eventually};

const MERGE_PATCH: &str = "application/merge-patch+json";

/// Just enough of an object to name it. The namespace is ignored for a kind that has none.
pub fn named(api_version: &str, kind: &str, namespace: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name}})
}

impl ApiServer {
    /// Creates a namespace that no other test has, and returns its name.
    pub fn namespace(&self, prefix: &str) -> String {
        static NEXT: AtomicU32 = AtomicU32::new(1);
        let name = format!("{prefix}-{}", NEXT.fetch_add(1, Ordering::Relaxed));
        self.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        name
    }

    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        expect(self.request(Method::POST, &self.collection_of(object), Some(object)))
    }

    /// A forced server-side apply by the field manager `test`.
    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        self.apply_as("test", object)
    }

    #[track_caller]
    pub fn apply_as(&self, manager: &str, object: &Value) -> Value {
        expect(self.try_apply_as(manager, object))
    }

    /// The error is the API server's `Status`.
    pub fn try_apply_as(&self, manager: &str, object: &Value) -> Result<Value, Value> {
        self.apply_with(
            &format!("fieldManager={manager}&fieldValidation=Strict"),
            object,
        )
    }

    /// A dry run that refuses unknown fields.
    pub fn check_apply(&self, object: &Value) -> Result<Value, Value> {
        self.apply_with(
            "fieldManager=test&dryRun=All&fieldValidation=Strict",
            object,
        )
    }

    /// What the object would be after that manager's apply.
    pub fn preview_as(&self, manager: &str, object: &Value) -> Result<Value, Value> {
        self.apply_with(&format!("fieldManager={manager}&dryRun=All"), object)
    }

    fn apply_with(&self, query: &str, object: &Value) -> Result<Value, Value> {
        let path = format!("{}?force=true&{query}", self.path(object));
        self.send(
            Method::PATCH,
            &path,
            "application/apply-patch+yaml",
            Some(object),
        )
    }

    /// Applies every document of a YAML text; those without a namespace go into the given one.
    #[track_caller]
    pub fn apply_yaml(&self, namespace: &str, text: &str) -> Vec<Value> {
        let mut applied = Vec::new();
        for mut object in crate::yaml_objects(text) {
            if object["metadata"]["namespace"].is_null() {
                object["metadata"]["namespace"] = json!(namespace);
            }
            applied.push(self.apply(&object));
        }
        applied
    }

    /// The object as it is now, or `None` if it does not exist.
    #[track_caller]
    pub fn get(&self, object: &Value) -> Option<Value> {
        match self.request(Method::GET, &self.path(object), None) {
            Err(status) if status["code"] == 404 => None,
            found => Some(expect(found)),
        }
    }

    /// The objects of a kind in a namespace, or in all if that is empty.
    #[track_caller]
    pub fn list(&self, api_version: &str, kind: &str, namespace: &str) -> Vec<Value> {
        let list = expect(self.request(
            Method::GET,
            &self.collection(api_version, kind, namespace),
            None,
        ));
        let mut items = list["items"].as_array().cloned().unwrap_or_default();
        // Lists of built-in kinds leave these out.
        for item in &mut items {
            (item["apiVersion"], item["kind"]) = (json!(api_version), json!(kind));
        }
        items
    }

    /// The watch events of a kind in all namespaces, starting with an `ADDED` for each object that exists.
    pub fn watch(
        &self,
        api_version: &str,
        kind: &str,
    ) -> impl Iterator<Item = Value> + Send + use<> {
        const DAY: Duration = Duration::from_secs(86_400);
        let url = format!("{}{}", self.url, self.collection(api_version, kind, ""));
        // Without a resource version, the API server needs a feature that older etcd lacks.
        let query = [
            ("watch", 1),
            ("resourceVersion", 0),
            ("timeoutSeconds", DAY.as_secs()),
        ];
        let request = self.client.get(url).query(&query).timeout(DAY);
        let response = request
            .bearer_auth(ADMIN_TOKEN)
            .send()
            .expect("the API server answers");
        let lines = BufReader::new(response.error_for_status().expect("a watch")).lines();
        lines.map_while(|line| serde_json::from_str(&line.ok()?).ok())
    }

    /// Sends a JSON merge patch.
    #[track_caller]
    pub fn patch(&self, object: &Value, patch: &Value) -> Value {
        expect(self.send(Method::PATCH, &self.path(object), MERGE_PATCH, Some(patch)))
    }

    /// As `kubectl patch` does by default.
    #[track_caller]
    pub fn patch_strategically(&self, object: &Value, patch: &Value) -> Value {
        expect(self.send(
            Method::PATCH,
            &self.path(object),
            "application/strategic-merge-patch+json",
            Some(patch),
        ))
    }

    /// Sends a JSON merge patch with the token of a kubeconfig. The error is the API server's `Status`.
    pub fn try_patch_as(
        &self,
        kubeconfig: &Path,
        object: &Value,
        query: &str,
        patch: &Value,
    ) -> Result<Value, Value> {
        let kubeconfig: Value = serde_json::from_slice(&fs::read(kubeconfig).unwrap()).unwrap();
        let response = self
            .client
            .patch(format!("{}{}{query}", self.url, self.path(object)))
            .bearer_auth(text(&kubeconfig["users"][0]["user"]["token"]))
            .header(CONTENT_TYPE, MERGE_PATCH)
            .body(patch.to_string())
            .send()
            .expect("the API server answers");
        let is_success = response.status().is_success();
        let answer = response.json().expect("a JSON answer");
        if is_success { Ok(answer) } else { Err(answer) }
    }

    /// Merges `status` into the object's status.
    #[track_caller]
    pub fn patch_status(&self, object: &Value, status: &Value) -> Value {
        let path = format!("{}/status", self.path(object));
        expect(self.send(
            Method::PATCH,
            &path,
            MERGE_PATCH,
            Some(&json!({"status": status})),
        ))
    }

    #[track_caller]
    pub fn delete(&self, object: &Value) {
        expect(self.request(Method::DELETE, &self.path(object), None));
    }

    /// Applies CRDs and waits until their kinds are served. Tests that share a server may install the same ones.
    #[track_caller]
    pub fn install_crds(&self, crds: &[Value]) {
        let applied: Vec<_> = crds.iter().map(|crd| self.apply(crd)).collect();
        for spec in applied.iter().map(|crd| &crd["spec"]) {
            let versions = spec["versions"].as_array().into_iter().flatten();
            for version in versions.filter(|version| version["served"] == true) {
                let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
                let kind = text(&spec["names"]["kind"]);
                eventually(&format!("{kind} is served"), || {
                    self.discover(&api_version, kind)
                });
            }
        }
    }

    /// Any request, with a JSON body. The error is the API server's `Status`.
    pub fn request(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value, Value> {
        self.send(method, path, "application/json", body)
    }

    /// The object's URL path.
    pub fn path(&self, object: &Value) -> String {
        format!(
            "{}/{}",
            self.collection_of(object),
            text(&object["metadata"]["name"])
        )
    }

    fn send(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: Option<&Value>,
    ) -> Result<Value, Value> {
        let mut request = self
            .client
            .request(method, format!("{}{path}", self.url))
            .bearer_auth(ADMIN_TOKEN);
        if let Some(body) = body {
            request = request
                .header(CONTENT_TYPE, content_type)
                .body(body.to_string());
        }
        let response = request.send().expect("the API server answers");
        let (status, body) = (response.status(), response.text().expect("a whole answer"));
        let answer = serde_json::from_str(&body)
            .unwrap_or_else(|_| json!({"code": status.as_u16(), "message": body}));
        if status.is_success() {
            Ok(answer)
        } else {
            Err(answer)
        }
    }

    fn collection_of(&self, object: &Value) -> String {
        let namespace = object["metadata"]["namespace"]
            .as_str()
            .unwrap_or("default");
        self.collection(
            text(&object["apiVersion"]),
            text(&object["kind"]),
            namespace,
        )
    }

    fn collection(&self, api_version: &str, kind: &str, namespace: &str) -> String {
        let found = self.discover(api_version, kind);
        match found
            .unwrap_or_else(|| panic!("the API server does not serve {kind} of {api_version}"))
        {
            (plural, true) if !namespace.is_empty() => {
                format!("{}/namespaces/{namespace}/{plural}", root(api_version))
            }
            (plural, _) => format!("{}/{plural}", root(api_version)),
        }
    }

    fn discover(&self, api_version: &str, kind: &str) -> Option<(String, bool)> {
        let key = (api_version.to_owned(), kind.to_owned());
        if let Some(known) = self.resources.lock().unwrap().get(&key) {
            return Some(known.clone());
        }
        let served = self.request(Method::GET, &root(api_version), None).ok()?;
        let is_wanted =
            |resource: &&Value| resource["kind"] == kind && !text(&resource["name"]).contains('/');
        let resource = served["resources"].as_array()?.iter().find(is_wanted)?;
        let found = (
            text(&resource["name"]).to_owned(),
            resource["namespaced"] == true,
        );
        self.resources.lock().unwrap().insert(key, found.clone());
        Some(found)
    }
}

fn root(api_version: &str) -> String {
    format!(
        "/{}/{api_version}",
        if api_version.contains('/') {
            "apis"
        } else {
            "api"
        }
    )
}

#[track_caller]
fn text(value: &Value) -> &str {
    value
        .as_str()
        .expect("an object with an apiVersion, a kind and a name")
}

#[track_caller]
fn expect(answer: Result<Value, Value>) -> Value {
    match answer {
        Ok(object) => object,
        Err(status) => panic!("the API server refused: {}", status["message"]),
    }
}
