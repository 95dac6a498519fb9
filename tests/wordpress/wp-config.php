<?php
define('DB_HOST', 'localhost:' . getenv('WP_SOCKET'));
define('DB_NAME', 'wordpress');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('DB_CHARSET', 'utf8mb4');
$table_prefix = 'wp_';

define('WP_HOME', getenv('WP_HOME'));
define('WP_SITEURL', WP_HOME);
// Elsewhere, application passwords need HTTPS.
define('WP_ENVIRONMENT_TYPE', 'local');

define('DISABLE_WP_CRON', true);
define('AUTOMATIC_UPDATER_DISABLED', true);
define('WP_HTTP_BLOCK_EXTERNAL', true);
require_once ABSPATH . 'wp-includes/plugin.php';
add_filter('pre_http_request', fn() => new WP_Error('sandbox', 'The sandbox makes no requests.'));
add_filter('pre_wp_mail', fn() => true);

require_once ABSPATH . 'wp-settings.php';
