package main

import (
	"context"
	"path/filepath"

	"github.com/fluxcd/pkg/kustomize"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// cluster holds what has been applied so far. Flux's package reads only ConfigMaps and Secrets from it.
type cluster struct {
	client.Client
	objects []unstructured.Unstructured
}

func (c *cluster) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	kind := "ConfigMap"
	secret, isSecret := into.(*corev1.Secret)
	if isSecret {
		kind = "Secret"
	}
	for _, object := range c.objects {
		if object.GetKind() != kind || client.ObjectKeyFromObject(&object) != key {
			continue
		}
		check(runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, into))
		if isSecret {
			// An API server does this when it stores a Secret.
			for name, value := range secret.StringData {
				secret.Data[name] = []byte(value)
			}
		}
		return nil
	}
	return apierrors.NewNotFound(schema.GroupResource{Resource: kind}, key.Name)
}

// follow applies the path, and then each Kustomization that has been applied. One that fails is tried again after the
// others, as the values that it lacks may come from them.
func follow(root, path string) []map[string]any {
	state := &cluster{}
	queue := []unstructured.Unstructured{{Object: map[string]any{"spec": map[string]any{"path": path}}}}
	failures := 0
	seen := map[client.ObjectKey]bool{}
	for len(queue) > 0 {
		next := queue[0]
		queue = queue[1:]
		objects, err := build(root, next, state)
		if err != nil {
			failures++
			if failures > len(queue) {
				check(err)
			}
			queue = append(queue, next)
			continue
		}
		failures = 0
		state.objects = append(state.objects, objects...)
		for _, object := range objects {
			key := client.ObjectKeyFromObject(&object)
			if object.GroupVersionKind().Group == "kustomize.toolkit.fluxcd.io" && !seen[key] {
				seen[key] = true
				queue = append(queue, object)
			}
		}
	}

	var applied []map[string]any
	for _, object := range state.objects {
		applied = append(applied, object.Object)
	}
	return applied
}

func build(root string, kustomization unstructured.Unstructured, state *cluster) ([]unstructured.Unstructured, error) {
	path, _, _ := unstructured.NestedString(kustomization.Object, "spec", "path")
	folder := filepath.Join(root, path)
	action, err := kustomize.NewGenerator(root, kustomization).WriteFile(folder, kustomize.WithSaveOriginalKustomization())
	check(err)
	built, err := kustomize.SecureBuild(root, folder, false)
	check(err)
	check(kustomize.CleanDirectory(folder, action))

	postBuild, hasPostBuild, _ := unstructured.NestedMap(kustomization.Object, "spec", "postBuild")
	always := kustomize.SubstituteWithAlways(postBuild["substituteStrategy"] == "Always")
	var objects []unstructured.Unstructured
	for _, resource := range built.Resources() {
		if hasPostBuild {
			if _, err := kustomize.SubstituteVariables(context.Background(), state, kustomization, resource, always); err != nil {
				return nil, err
			}
		}
		text, err := resource.MarshalJSON()
		check(err)
		var object unstructured.Unstructured
		check(object.UnmarshalJSON(text))
		objects = append(objects, object)
	}
	return objects, nil
}
