apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: binlogd-prod
resources:
  - ../../base
images:
  - name: binlogd
    newName: registry.example.com/binlogd
    newTag: v1.2.3
# The name gets a hash of the file, so a changed setting starts a rollout.
configMapGenerator:
  - name: binlogd
    files: [binlogd.yaml]
