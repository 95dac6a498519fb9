<?php
// Usage: php install.php SITE_DIRECTORY
$database = new mysqli('localhost', 'root', '', '', 0, getenv('WP_SOCKET'));
$database->query('CREATE DATABASE wordpress');

define('WP_INSTALLING', true);
require "$argv[1]/wp-load.php";
require ABSPATH . 'wp-admin/includes/upgrade.php';
wp_install('Sandbox', 'admin', 'admin@example.com', false);
update_option('permalink_structure', '/%postname%/');
