# An overlay adds a namespace, the image and the ConfigMap binlogd.
# The Secret binlogd is made by hand; see docs/operate/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
