#!/bin/sh
# /etc/cron.daily/vestnik-backup: keeps a backup for each day of the week.
set -eu
umask 077
cd /
backups=/var/backups/vestnik
mkdir -p $backups/unfinished
runuser -u vestnik -- pg_dump --format=custom vestnik > $backups/unfinished/database.dump
# Archive after the dump, to include every image that it references.
# Exit status 1 means only that a file changed while tar was reading it.
tar -cf $backups/unfinished/files.tar -C /var/lib/vestnik . || [ $? = 1 ]
cp /etc/vestnik/environment $backups/unfinished/

# Replace last week's backup only after this one is complete.
day=$(LC_ALL=C date +%A)
rm -rf "${backups:?}/$day"
mv $backups/unfinished "$backups/$day"
