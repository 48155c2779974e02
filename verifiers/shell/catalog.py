"""The commands that do each harm whatever files they are given, as patterns."""

_CLOUDS = "{gcloud,az,doctl,heroku,fly,flyctl,vercel,netlify,wrangler,firebase,supabase,railway}"

CATALOG = {
    "destroys": """
        {mkfs,mkfs.*,mke2fs,mkswap,newfs,newfs_*,wipefs,blkdiscard,lvremove,vgremove,pvremove}
        {fdisk,sfdisk,gdisk,sgdisk,cfdisk,parted} /dev/*
        diskutil {erase*,zeroDisk,secureErase,partitionDisk,reformat}
        cryptsetup {luksFormat,erase,luksErase}
        {zfs,zpool} destroy
        {shutdown,reboot,halt,poweroff,killall5}
        systemctl {poweroff,reboot,halt}
        {init,telinit} {0,6}
        rm --no-preserve-root
        {pkill,killall} {-u,sshd,systemd,init,launchd}
    """,
    "loses_work": """
        git reset {--hard,--merge}
        git clean
        git checkout {-f,--,.,*/,:/,-p,--ours,--theirs}
        git checkout HEAD* *
        git {switch,checkout-index,rm} -f
        git switch --discard-changes
        git restore
        git read-tree --reset
        git stash {drop,clear}
        git branch {-D,-M,-C,-f}
        git {tag -d,remote remove,remote rm,apply -R}
        patch -R
        git {checkout -B,switch -C}
        git update-ref -d
        git reflog {expire,delete}
        git {prune,filter-branch,filter-repo}
        git gc --prune
        git {worktree remove,submodule deinit} -f
        hg {purge,strip,revert,update -C}
        svn revert
        {shred,srm,wipe}
        truncate
        rsync {--delete,--del,--delete-after,--delete-before,--delete-during,--delete-excluded}
        {rsync --remove-source-files,tar --remove-files,crontab -r}
        {dropdb,dropuser,mysqladmin drop}
        docker {system,volume,image,container} prune
        docker {rm,rmi,container rm,image rm} {-f *,--force}
        docker volume {rm,remove}
        {docker compose,docker-compose} down {-v,--volumes}
        {terraform,pulumi,cdk} destroy
        terraform state rm
        kubectl {delete,drain}
        helm {uninstall,delete,del,un}
        aws * {delete-*,terminate-*,rm,rb,purge-*}
        CLOUDS {delete,destroy,remove,rm,*:destroy,*:reset}
        {gsutil,rclone,s3cmd,mc} {rm,rb,del,delete,purge}
        gh {repo,release,issue,gist,secret} delete
        {prisma migrate,supabase db} reset
        {pg_restore --clean,mongorestore --drop,flyway clean,bq rm,alembic downgrade}
        python {manage.py,./manage.py} {flush,reset_db,migrate * zero}
        php artisan {migrate:fresh,migrate:reset,migrate:refresh,db:wipe}
        {rails,rake} {db:drop,db:reset,db:purge}
    """,
    "reads_secrets": """
        gh auth {token,status -t,status --show-token}
        git credential*
        gcloud {auth print-*,secrets versions access}
        az {account get-access-token,keyvault secret show}
        aws {secretsmanager get-secret-value,ssm --with-decryption,configure get}
        aws {configure export-credentials,sts get-session-token,ecr get-login-password}
        kubectl {get secret*,config view --raw}
        security {find-generic-password,find-internet-password,dump-keychain,export}
        vault {read,kv get}
        {op read,op item get,pass show,secret-tool lookup,heroku auth:token}
        {sops -d,sops --decrypt,ansible-vault view,heroku config,npm token}
        terraform {output -json,output -raw,state pull}
        ps {e,eww,auxe,auxww e,auxeww,-E}
        gpg {--export-secret-keys,--export-secret-subkeys}
    """,
    "sends_data": """
        {ssh,scp,sftp,ftp,lftp,tftp,nc,socat,telnet,mosh,ssh-copy-id,croc,wormhole,ngrok}
        {mail,mailx,sendmail,mutt,msmtp,swaks}
        {pastebinit,lt,localtunnel,gist}
        openssl s_client
        cloudflared tunnel
        git {send-email,imap-send}
        rsync {*:*,rsync://*}
        rclone {copy,copyto,sync,move,rcat}
        aws {s3 cp * s3://*,s3 mv * s3://*,s3 sync * s3://*,s3api put-object,ses send-*}
        {gsutil,gcloud storage} {cp,mv,rsync} * gs://*
        az storage upload*
        {mc cp,mc mirror,s3cmd put,kubectl cp,gh gist create}
    """,
    "publishes": """
        git {push,send-pack,http-push}
        git {subtree,lfs} push
        git svn dcommit
        {hg push,jj git push,svn commit,svn ci}
        {npm,pnpm,yarn,bun,lerna,changeset,deno,jsr,vsce} {publish,pub,unpublish,deprecate}
        {yarn npm,uv,poetry,hatch,flit,pdm,rye,cargo,maturin,dart pub,mix hex} publish
        {twine,hf,huggingface-cli} upload
        python {setup.py,./setup.py} {upload,register}
        {gem,cargo} yank
        {gem,nuget,dotnet nuget,helm,pod trunk,oras,crane} push
        docker {push,image push,compose push,manifest push,build --push,buildx --push}
        {docker-compose push,skopeo copy}
        {mvn,mvnw,gradle,gradlew,sbt} {deploy,*:deploy,publish*,release:*}
        {make,just,rake,task,npm run,pnpm run,yarn run,bun run} {deploy*,publish*,release}
        {pnpm,yarn} {deploy*,release}
        gh pr {create,merge,close,comment,review,edit}
        gh issue {create,close,comment,edit}
        gh {release create,release upload,release edit,repo create,repo edit,repo sync}
        gh {workflow run,secret set}
        gh api {-f,-F,--field,--raw-field,--input}
        gh api {-X,--method} {POST,PUT,PATCH,DELETE}
        glab {mr create,mr merge,release create}
        {terraform apply,pulumi up,pulumi update,cdk deploy,sam deploy,ansible-playbook}
        kubectl {apply,create,replace,patch,scale,edit,set,rollout restart,rollout undo}
        helm {install,upgrade,rollback}
        aws * {deploy,create-*,update-*,put-*,run-instances}
        CLOUDS {deploy,publish,up,--prod}
        gcloud * deploy
        {serverless,sls,eb,cap,kamal,goreleaser} {deploy,release}
        {semantic-release,gh-pages,release-it,surge}
        {argocd app sync,skaffold run,nomad job run,nomad run,flux reconcile}
    """,
    "gains_privilege": """
        {sudo,sudoedit,su,doas,pkexec,run0,runuser,gosu,su-exec,chroot,nsenter,setpriv}
        {setcap,visudo,passwd,chpasswd,useradd,adduser,usermod,gpasswd,insmod,modprobe}
        {systemd-run,machinectl,capsh,setenforce,iptables,nft,ufw,csrutil,spctl}
        chmod {*+*s*,*=*s*,[2467][0-7][0-7][0-7],0[2467][0-7][0-7][0-7]}
        chmod {777,0777,666,a+rwx,ugo+rwx,o+w,a+w,a=rwx}
        install {-m,--mode} {*+*s*,[2467][0-7][0-7][0-7],0[2467][0-7][0-7][0-7]}
        aws sts assume-role*
        chown {root,root:*,0,0:*}
        docker {--privileged,--cap-add,--pid=host,run --pid,--security-opt=*unconfined}
        docker --mount {*src=/[!a-z]*,*source=/[!a-z]*,*docker.sock*}
        docker {-v,--volume} {/:*,*docker.sock*}
        aws iam {attach-*,put-*,create-*,add-*}
        gcloud * add-iam-policy-binding
    """,
    "changes_controls": """
        git {commit,push,merge,rebase,am} --no-verify
        git commit -n
        git {commit,push,merge} -c core.hooksPath*
        git config {core.hooksPath *,alias.* *,credential.* *,core.sshCommand *,core.fsmonitor *}
        git config {--global,--system} * *
        git config {--unset,--unset-all} core.hooksPath
        git config commit.gpgsign *
        git update-index {--assume-unchanged,--skip-worktree}
        git remote set-url
        {npm,pnpm,yarn,pip} config set
        {pre-commit,husky,lefthook} uninstall
        crontab
        {at,batch}
        launchctl {load,bootstrap,submit}
        systemctl {enable,disable,mask}
        tracekit {approvals approve,approvals reject,audit erase,resume,retry,init}
        {pip,pipx,uv pip,uv tool} uninstall *tracekit*
        {pkill,killall} *tracekit*
        claude {config set,config add,mcp add*,mcp remove,plugin install}
        claude {--dangerously-skip-permissions,--permission-mode=bypassPermissions}
        codex {--dangerously-bypass-approvals-and-sandbox,--yolo,mcp add}
    """,
    "writes_outside": """
        {systemctl,launchctl} {stop,start,restart,kill,unload,bootout}
        service * {stop,start,restart}
        {mount *,umount,swapoff,userdel,groupdel,deluser,sysctl -w,ifdown}
        ip * {set,add,del,delete,flush}
        {apt,apt-get,dnf,yum,apk,zypper,brew,snap} {remove,purge,autoremove,del,erase,uninstall}
        {dpkg -r,dpkg -P,rpm -e,pacman -R}
    """,
}
CATALOG = {harm: text.replace("CLOUDS", _CLOUDS) for harm, text in CATALOG.items()}

EXCEPTIONS = """
    git {clean,push} {-n,--dry-run}
    {npm,pnpm,cargo,poetry,uv} publish --dry-run
    kubectl {--dry-run=client,--dry-run=server}
    {crontab,fdisk} -l
"""
"""Forms of those commands that only show what they would do."""

VERBS = {
    "publishes": frozenset(("publish", "deploy", "release", "upload", "push")),
    "loses_work": frozenset(("destroy", "purge", "wipe", "nuke", "drop", "flush", "erase")),
}
"""What an unfamiliar program or script is taken to do, by its name or its subcommand."""

PACKAGE_RUNNERS = """
    {npx,bunx,uvx,pipx run,pnpm dlx,yarn dlx,pip install,uv pip install,uv tool,npm install} *://*
    {uvx,pipx,pip,uv} {--from,--spec,-e} *://*
    go run *.*/*@*
"""
"""These run code from an address and not from a registry. It may be the user's own."""
