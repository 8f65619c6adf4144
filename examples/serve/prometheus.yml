# Scrapes `fathom serve -s host.d` on three hosts. Each must have been told to listen where Prometheus can reach it.
global:
  scrape_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: fathom
    static_configs:
      - targets: ["web1:9783", "web2:9783", "db1:9783"]
