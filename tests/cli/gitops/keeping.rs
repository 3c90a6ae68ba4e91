//! What pruning spares.

use super::{BLOG, DEV, OVERLAY, PLAN, PRODUCTION};
use crate::session::{CLASS, CLUSTER, Session, cluster, edit};

fn with_metadata(object: &str, line: &str) -> String {
    edit(object, "metadata:\n", &format!("metadata:\n  {line}\n"))
}

#[test]
fn the_annotations_of_flux_and_argo_keep_an_object_and_near_ones_do_not() {
    let session = Session::new();
    for (metadata, is_kept) in [
        (
            "annotations: {argocd.argoproj.io/sync-options: 'Validate=false, Prune=false'}",
            true,
        ),
        (
            "annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}",
            true,
        ),
        (
            "labels: {kustomize.toolkit.fluxcd.io/prune: disabled}",
            true,
        ),
        (
            "annotations: {kustomize.toolkit.fluxcd.io/reconcile: disabled}",
            true,
        ),
        (
            "annotations: {kustomize.toolkit.fluxcd.io/ssa: Ignore}",
            true,
        ),
        (
            "annotations: {kustomize.toolkit.fluxcd.io/prune: enabled}",
            false,
        ),
        (
            "annotations: {argocd.argoproj.io/sync-options: 'Prune=confirm,Delete=false'}",
            false,
        ),
    ] {
        session.write("blog.yaml", with_metadata(&cluster("blog", ""), metadata));
        let run =
            session.run("plan -f class.yaml -f cluster.yaml --from . --prune --fail-on delete");
        if is_kept {
            run.says(
                0,
                &[
                    "1 document only on the old side",
                    "protects it: Cluster default/blog",
                ],
            );
        } else {
            run.says(3, &["1 Cluster deleted"]);
        }
    }
}

#[test]
fn a_kept_cluster_still_follows_its_class_needs_it_and_goes_with_its_namespace() {
    let kept = with_metadata(
        CLUSTER,
        "annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}",
    );
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: default}}";
    let session = Session::new()
        .with(
            "old/all.yaml",
            format!("{CLASS}---\n{kept}---\n{namespace}"),
        )
        .with("namespace.yaml", namespace)
        .with(
            "larger.yaml",
            edit(CLASS, "default: Standard_D2s_v5", "default: Larger"),
        );
    let plan = |new: &str| session.run(&format!("plan --from old --prune {new}"));
    plan("-f larger.yaml -f namespace.yaml").says(0, &["vmSize: Larger"]);
    plan("-f namespace.yaml").says(
        1,
        &["ClusterClass default/azure is deleted, but a Cluster still uses it"],
    );
    plan("-f class.yaml").says(1, &["Namespace default is deleted", "1 Cluster deleted"]);
}

#[test]
fn under_flux_the_kustomization_decides_and_argos_annotation_does_not() {
    let session = Session::flux_example();
    let plan = || session.run(&format!("{PLAN} --fail-on delete"));
    let argo = "annotations: {argocd.argoproj.io/sync-options: Prune=false}";
    session.write(BLOG, with_metadata(&session.read(BLOG), argo));
    session.commit();
    session.replace(OVERLAY, "- blog.yaml\n", "");
    plan().says(3, &["1 Cluster deleted"]);
    session.replace(PRODUCTION, "prune: true", "prune: false");
    plan().says(
        0,
        &["flux-system/production does not prune: Cluster production/blog"],
    );
}

#[test]
fn a_deleted_kustomization_takes_its_objects_as_its_policy_says() {
    let session = Session::flux_example();
    let original = session.read(DEV);
    let protected = with_metadata(
        &original,
        "annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}",
    );
    for (old, code, says) in [
        (original.clone(), 3, "1 Cluster deleted"),
        (
            edit(&original, "prune: true", "prune: false"),
            0,
            "leaves its objects",
        ),
        (
            edit(
                &original,
                "prune: true",
                "prune: false\n  deletionPolicy: Delete",
            ),
            3,
            "1 Cluster deleted",
        ),
        (
            original.clone() + "  deletionPolicy: Orphan\n",
            0,
            "leaves its objects",
        ),
        (
            original.clone() + "  suspend: true\n",
            0,
            "leaves its objects",
        ),
        (protected, 0, "goes on applying its path"),
    ] {
        session.write(DEV, format!("# {says}\n{old}"));
        session.commit();
        session.remove(DEV);
        session
            .run(&format!("{PLAN} --fail-on delete"))
            .says(code, &[says]);
    }
}

#[test]
fn a_cluster_that_moves_to_another_kustomization_may_be_deleted_on_the_way() {
    let session = Session::flux_example();
    let plan = || session.run(&format!("{PLAN} --fail-on delete"));
    session.replace(DEV, "  name: dev", "  name: development");
    plan().says(3, &["Cluster dev/shop", "may delete it in between"]);

    session.revert();
    session.replace(DEV, "prune: true", "prune: false");
    session.commit();
    session.replace(DEV, "  name: dev", "  name: development");
    plan().says(0, &["0 of 3 Clusters affected"]);
}
