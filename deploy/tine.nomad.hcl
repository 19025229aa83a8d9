# Runs a Tine job as a cluster. Every client needs the raw_exec driver, and the executable, the
# config file and the snapshot directory at the same paths.
#
#   nomad job run -var executable=/opt/tine/word-count -var config=/etc/tine/word-count.conf \
#       deploy/tine.nomad.hcl

variable "executable" {
  type = string
}

variable "config" {
  description = "The job's config file: its sources, sinks, cluster, delta log, snapshots and TLS files."
  type        = string
}

variable "workers" {
  description = "Only the first run uses it. After `tine rescale`, change it to match."
  type        = number
  default     = 2
}

variable "standbys" {
  type    = number
  default = 1
}

variable "memory_mb" {
  description = "The limit of each process. Two thirds of it are the job's --memory."
  type        = number
  default     = 1536
}

variable "cores" {
  description = "The cores that each process is confined to. With 0 it shares them all, by cpu_mhz."
  type        = number
  default     = 2
}

variable "cpu_mhz" {
  type    = number
  default = 1000
}

job "tine" {
  type = "service"

  # All are replaced at once. Replacing them one by one needs as many standbys as workers.
  update {
    max_parallel = 0
  }

  group "process" {
    count = var.workers + var.standbys

    network {
      port "query" {}
      port "peer" {}
    }

    # A process that finds its disk again need not load a snapshot.
    ephemeral_disk {
      sticky = true
      size   = 10000
    }

    restart {
      attempts = 5
      interval = "5m"
      delay    = "2s"
      mode     = "fail"
    }

    reschedule {
      delay          = "5s"
      delay_function = "exponential"
      max_delay      = "5m"
      unlimited      = true
    }

    service {
      name     = "tine"
      port     = "query"
      provider = "nomad"
    }

    task "job" {
      driver = "raw_exec"

      # On SIGTERM a process gives up its slot at once, with no wait for its session to time out.
      kill_signal  = "SIGTERM"
      kill_timeout = "30s"

      config {
        command = var.executable
        args = [
          "run",
          "--config", var.config,
          "--data", "${NOMAD_ALLOC_DIR}/data/tine",
          "--workers", format("%d", var.workers),
          "--memory", format("%dM", floor(var.memory_mb * 2 / 3)),
          "--listen", "${NOMAD_ADDR_query}",
          "--peer-listen", "${NOMAD_ADDR_peer}",
        ]
      }

      resources {
        memory = var.memory_mb
        cores  = var.cores > 0 ? var.cores : null
        cpu    = var.cores > 0 ? null : var.cpu_mhz
      }
    }
  }
}
