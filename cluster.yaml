# A cluster on AWS for Ray's launcher: run `ray up cluster.yaml` from the checkout. See docs/cluster.md.
cluster_name: epiqal
auth_mode: token
max_workers: 4
idle_timeout_minutes: 10

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false
auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {}
    node_config:
      InstanceType: m6i.2xlarge
      # Yours to fill in: your region's Deep Learning Base GPU AMI, Ubuntu 22.04 or later, with a driver for CUDA 13.
      # Ray's default image is too old for the locked packages.
      ImageId: &image ami-00000000000000000
      BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}]
  gpu:
    # One 24 GB card, for `single-gpu`. For `two-gpu` and `paper`, take a type with 80 GB cards, such as p5.48xlarge.
    resources: {}
    min_workers: 0
    max_workers: 4
    node_config:
      InstanceType: g6.4xlarge
      ImageId: *image
      # The shared storage is S3. Ray makes this profile for the head; workers get none unless it is named.
      IamInstanceProfile: {Name: ray-autoscaler-v1}
      BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 500}}]

file_mounts:
  ~/epiqal: .
rsync_exclude: ["**/.git", "**/.venv", "**/.tools", "**/runs"]
rsync_filter: [.gitignore]

# Every node gets the locked environment with all the extras. Ray's launcher needs boto3 on the head.
setup_commands:
  - command -v ~/.local/bin/uv || curl -LsSf https://astral.sh/uv/install.sh | sh
  - >-
    cd ~/epiqal && UV_COMPILE_BYTECODE=1 DS_BUILD_OPS=0 ~/.local/bin/uv sync --frozen --inexact --no-dev --python 3.12
    --extra vllm --extra deepspeed --extra gliner
  - grep -q epiqal/.venv ~/.bashrc || echo 'source ~/epiqal/.venv/bin/activate' >> ~/.bashrc
head_setup_commands:
  - ~/.local/bin/uv pip install --python ~/epiqal/.venv boto3

# The dashboard listens on the head's loopback alone. `ray dashboard cluster.yaml` reaches it through SSH.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --dashboard-host=127.0.0.1 --metrics-export-port=8080
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --metrics-export-port=8080 --disable-usage-stats
